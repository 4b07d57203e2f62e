/* Follows one run of exec, and at its end prints the summary and writes each --report file. */
#pragma once

/* Call before the first event. Ends the process if a report cannot be written. */
void report_start(void);

/* Call once the log is written. Takes the command's exit status, and returns exec's own. */
int report_finish(int command_status);
