/* The directory in which ddlgate keeps files from one start to the next. */
#pragma once

/* Makes it if need be. Returns its path for the caller to free, or NULL if there is no home. */
char *state_dir_make(void);
