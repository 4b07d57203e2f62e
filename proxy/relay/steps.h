/*
 * The plans for one text, and how far the server has got with them. Whichever protocol carries
 * the statements, each ends in one CommandComplete, and counting those tells whose a reply is.
 */
#pragma once

#include "rules/rules.h"

/* Run in place of a statement that is answered for, so that the server keeps order and status. */
#define STAND_IN_SQL "SELECT 1"

struct step {
    const struct statement *statement;
    struct plan plan;
};

enum role {
    ROLE_OTHER,   /* a statement of the client's that has no step */
    ROLE_FIRST,   /* one of ours, ahead of the current step's */
    ROLE_CLAIMED, /* the step's own statement */
    ROLE_STAND_IN,
};

struct steps {
    const struct script *script;
    struct step *items;
    size_t count;

    size_t current;
    size_t firsts_done;
    size_t statements_done; /* of the client's */
};

struct steps steps_plan(const struct script *script, const struct situation *situation);
void steps_free(struct steps *steps);

/* The client's text with ours spliced in. The caller frees it. */
char *steps_splice(const struct steps *steps);

/* Turns an error's position in the spliced text into its position in the client's. */
size_t steps_client_position(const struct steps *steps, size_t position);

enum role steps_role(const struct steps *steps);

/* Counts one CommandComplete. Returns the step that it finishes, if any. */
struct step *steps_on_complete(struct steps *steps);
void steps_rewind(struct steps *steps);
