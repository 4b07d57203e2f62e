/*
 * The prepared statements, or the portals, that we have a reason to remember. A name lives while
 * it stands for something, or a request that the server has not answered refers to it.
 */
#pragma once

#include "parser/script.h"

#include <uthash.h>

/* The server tells names apart by this much of them. */
#define NAME_LENGTH 63

struct names {
    struct name *table;
    size_t bytes;
};

struct name {
    struct script *script; /* as the server has confirmed; NULL if no rule could want it */
    char *redacted;        /* for --log-sql all, as the client last sent it */
    bool just_logged;

    unsigned references;
    size_t bytes;
    struct names *owner;
    UT_hash_handle hh;
    char key[NAME_LENGTH + 1];
};

/* Returns a reference, or NULL if the name is unknown and create is false. */
struct name *names_open(struct names *names, const char *key, bool create);

/* These accept a NULL name. Setting needs a reference. */
void name_close(struct name *name);
void name_set_script(struct name *name, struct script *script);
void name_set_redacted(struct name *name, const char *redacted);

void names_forget(struct names *names, const char *key);
void names_forget_all(struct names *names);
