/*
 * The nearest .env file. dbt takes the variables that its environment lacks from there, but only
 * from 1.12 on, and we cannot tell which dbt a command will run. So we use a value only where an
 * older dbt would have none, and refuse to start where the two would connect differently.
 */
#pragma once

/*
 * The variable's value for any dbt, or fallback, which may be NULL, if it has none. Without a
 * fallback, the file's value counts. Stops the process if the file contradicts the fallback.
 */
const char *dotenv_get(const char *name, const char *fallback);

/* For a variable that a library reads: stops the process if the file contradicts assumed. */
void dotenv_check(const char *name, const char *assumed);

/* Whether the file names the variable, so that dbt would set it again if we removed it. */
bool dotenv_names(const char *name);
