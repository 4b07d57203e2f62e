/* The part of Jinja that profiles use to name a warehouse: env_var(), var(), ~ and some filters. */
#pragma once

#include "proxy/profile/document.h"

struct rendering {
    char *text;     /* with no white space around it; NULL if there is a problem */
    char *problem;  /* a predicate, such as "needs the variable X, which is not set" */
    bool is_secret; /* the text comes from a DBT_ENV_SECRET_ variable */
};

/* vars is dbt's --vars, or NULL. The caller frees the text and the problem. */
struct rendering jinja_render(const char *template, struct document *vars);
