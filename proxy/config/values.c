#include "proxy/config/values.h"

#include "proxy/config/settings.h"

#include <ctype.h>
#include <stdlib.h>

#define SEPARATORS ", \t\r\n"
#define YEAR_MS (365 * 24 * 3600e3)

/* Letter case does not matter, and _ may stand for -. */
static bool same_word(struct slice typed, struct slice word)
{
    if (typed.length != word.length)
        return false;
    for (size_t i = 0; i < word.length; i++) {
        if ((typed.data[i] == '_' ? '-' : tolower((unsigned char)typed.data[i])) != word.data[i])
            return false;
    }
    return true;
}

/* The position of text among a|b|c, or -1. */
static int index_among(const char *text, const char *choices)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");

        if (same_word(slice_of(text), (struct slice){choices, length}))
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

const char *value_text(const char *text, const char *shape, void *target)
{
    (void)shape;
    *(const char **)target = text;
    return *text ? NULL : "it is empty";
}

const char *value_switch(const char *text, const char *shape, void *target)
{
    int index = index_among(text, "false|true|0|1|no|yes|off|on");

    (void)shape;
    *(bool *)target = index % 2;
    return index < 0 ? "expected true or false" : NULL;
}

const char *value_choice(const char *text, const char *shape, void *target)
{
    static char expected[128];
    int index = index_among(text, shape);

    *(unsigned *)target = (unsigned)index;
    snprintf(expected, sizeof(expected), "expected %s", shape);
    return index < 0 ? expected : NULL;
}

const char *value_either(const char *text, const char *shape, void *target)
{
    unsigned index;
    const char *problem = value_choice(text, shape, &index);

    *(bool *)target = index == 1;
    return problem;
}

const char *value_slots(const char *text, const char *shape, void *target)
{
    char *end;
    long count = strtol(text, &end, 10);

    (void)shape;
    static_assert(VACUUM_SLOT_LIMIT == 64, "the message names the limit");
    *(unsigned *)target = (unsigned)count;
    return *end || count < 1 || count > VACUUM_SLOT_LIMIT ? "expected a number from 1 to 64" : NULL;
}

const char *value_duration(const char *text, const char *shape, void *target)
{
    static const double unit_ms[] = {1e3, 1, 1e3, 1e3, 60e3, 60e3, 3600e3};
    char *end;
    double amount = strtod(text, &end);
    int unit = index_among(end + strspn(end, " "), "|ms|s|sec|m|min|h");
    double ms = unit < 0 ? 0 : amount * unit_ms[unit];
    bool valid = ms >= 1 && ms <= YEAR_MS;

    (void)shape;
    *(uint64_t *)target = valid ? (uint64_t)ms : 0;
    return valid || strcasecmp(text, "none") == 0
               ? NULL
               : "expected a duration above zero, such as 500ms, 90s, 10m or 2h, or none";
}

/* The kind as an option spells it, with hyphens for spaces. The caller frees it. */
static char *spell_loss(const char *kind)
{
    struct buffer spelled = {};

    buffer_add_replacing(&spelled, kind, " ", "-");
    return buffer_take(&spelled);
}

static const char *expected_losses(void)
{
    static char expected[256] = "the kinds are";

    for (unsigned i = 0; LOSS_KINDS[i]; i++) {
        size_t used = strlen(expected);
        char *spelled = spell_loss(LOSS_KINDS[i]);

        snprintf(expected + used, sizeof(expected) - used, "%s %s", i ? "," : "", spelled);
        free(spelled);
    }
    return expected;
}

/* The length of the kind if it starts text, as the log or as an option spells it, or else 0. */
static size_t match_loss(const char *text, const char *kind)
{
    struct slice typed = {text, strnlen(text, strlen(kind))};
    char *spelled = spell_loss(kind);
    bool same = same_word(typed, slice_of(kind)) || same_word(typed, slice_of(spelled));

    free(spelled);
    return same && strchr(SEPARATORS, text[typed.length]) ? typed.length : 0;
}

const char *value_losses(const char *text, const char *shape, void *target)
{
    (void)shape;
    while (*(text += strspn(text, SEPARATORS))) {
        unsigned i = 0;

        while (LOSS_KINDS[i] && !match_loss(text, LOSS_KINDS[i]))
            i++;
        if (!LOSS_KINDS[i])
            return expected_losses();
        *(loss_set *)target |= 1U << i;
        text += strlen(LOSS_KINDS[i]);
    }
    return NULL;
}

static const char *expected_rules(void)
{
    static char expected[256] = "the rules are";

    for (unsigned i = 0; RULES[i]; i++) {
        size_t used = strlen(expected);

        snprintf(expected + used, sizeof(expected) - used, "%s %s", i ? "," : "", RULES[i]->name);
    }
    return expected;
}

const char *value_rules(const char *text, const char *shape, void *target)
{
    (void)shape;
    while (*(text += strspn(text, SEPARATORS))) {
        struct slice name = {text, strcspn(text, SEPARATORS)};
        unsigned i = 0;

        while (RULES[i] && !same_word(name, slice_of(RULES[i]->name)))
            i++;
        if (!RULES[i])
            return expected_rules();
        *(unsigned *)target |= 1U << i;
        text += name.length;
    }
    return NULL;
}

const char *value_upstream(const char *text, const char *shape, void *target)
{
    struct endpoint *endpoint = target;
    bool redshift = strncasecmp(text, "jdbc:redshift:", strlen("jdbc:redshift:")) == 0;
    const char *problem = endpoint_parse(endpoint, text, redshift ? "5439" : "5432");

    (void)shape;
    return problem || strtoul(endpoint->port, NULL, 10) ? problem : "the port cannot be 0";
}

const char *value_address(const char *text, const char *shape, void *target)
{
    (void)shape;
    return endpoint_parse(target, text, NULL);
}

const char *value_report(const char *text, const char *shape, void *target)
{
    struct report_files *reports = target;
    const char *extension = strrchr(text, '.');
    int index = extension ? index_among(extension, ".json|.html") : -1;

    (void)shape;
    if (index < 0)
        return "expected a file whose name ends in .json or .html";
    reports->files = xgrow(reports->files, reports->count, sizeof(*reports->files));
    reports->files[reports->count++] = (struct report_file){xstrdup(text), index == 1};
    return NULL;
}
