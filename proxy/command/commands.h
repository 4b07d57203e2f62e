/* The three things that ddlgate does. Each returns the process's exit status. */
#pragma once

int command_serve(void);
int command_exec(void);
int command_explain(void);
