/* Readers for the kinds of value that options take. */
#pragma once

/*
 * Stores text in *target, and returns NULL or what was expected. shape is the option's argument
 * as --help shows it. The text has no white space around it, and lasts as long as the process.
 */
typedef const char *value_reader(const char *text, const char *shape, void *target);

value_reader value_text;     /* const char * */
value_reader value_switch;   /* bool */
value_reader value_choice;   /* an enum, numbered as in shape: a|b|c */
value_reader value_either;   /* bool, true for b in the shape a|b */
value_reader value_slots;    /* unsigned */
value_reader value_duration; /* uint64_t milliseconds */
value_reader value_rules;    /* unsigned, a bit for each */
value_reader value_losses;   /* loss_set */
value_reader value_upstream; /* struct endpoint */
value_reader value_address;  /* struct endpoint */
value_reader value_report;   /* struct report_files, which each value adds to */
