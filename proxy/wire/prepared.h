/*
 * The prepared statements, or the portals, that we have a reason to remember. A name lives while
 * it stands for something, or a request that the server has not answered refers to it.
 */
#pragma once

#include "parser/script.h"

#include <uthash.h>

/* The server tells names apart by this much of them. */
#define NAME_LENGTH 63

struct prepared_table {
    struct prepared *table;
    size_t bytes;
};

struct prepared {
    struct script *script; /* as the server has confirmed; NULL if no rule could want it */
    char *redacted;        /* for --log-sql all, as the client last sent it */
    struct buffer binding; /* a portal's: the end of its Bind, if that has no values */
    bool just_logged;
    kind_set kinds; /* that it may have, once the server has confirmed all that was sent */

    unsigned references;
    size_t bytes;
    struct prepared_table *owner;
    UT_hash_handle hh;
    char key[NAME_LENGTH + 1];
};

/* Returns a reference, or NULL if the name is unknown and create is false. */
struct prepared *prepared_open(struct prepared_table *names, const char *key, bool create);

/* These accept a NULL name. Setting needs a reference. */
void prepared_close(struct prepared *name);
void prepared_set_script(struct prepared *name, struct script *script);
void prepared_set_redacted(struct prepared *name, const char *redacted);
void prepared_set_binding(struct prepared *name, struct slice binding);

void prepared_forget(struct prepared_table *names, const char *key);
void prepared_forget_all(struct prepared_table *names);
