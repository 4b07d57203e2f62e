#include "proxy/profile/project.h"

#include "base/buffer.h"

#include <fnmatch.h>
#include <fts.h>
#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

/* Takes the names of the target, and the field. */
#define PATTERN "(^|[^[:alnum:]_.])(%s)(\\.|\\[ *['\"]|\\.get\\( *['\"])%s([^[:alnum:]_]|$)"

/* As in {% set t = target %}. */
#define ALIAS_PATTERN "(set|with) +([[:alnum:]_]+) *= *target *[-+]?%}"

/* As in {{ is_live(target) }}, after which a macro in any file may have any name for it. */
#define ARGUMENT_PATTERN "([(,])\\s*(\\w+\\s*=\\s*)?target\\s*[,)]"

/* As in {% macro is_live(t, verbose=false) %}. */
#define MACRO_PATTERN "(%[-+]?\\s*macro\\s+\\w+\\s*\\()([^%]*)"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Compiles what is sought in one text. Its first group ends where a match must be in Jinja. */
typedef void compiler(regex_t *regex, const char *text, const char *word);

/*
 * Follows the text from *at up to end. Returns whether end is in a Jinja tag and outside its
 * strings: elsewhere, target.host is a column of the table that a MERGE calls target.
 */
static bool is_jinja(const char **at, const char *end, char *state)
{
    for (const char *c = *at; c < end; *at = ++c) {
        if (*state == '#')
            *state = strncmp(c, "#}", 2) == 0 ? '\0' : '#';
        else if (*c == '{' && c[1] && strchr("{%#", c[1]))
            *state = c[1] == '#' ? '#' : '{';
        else if (*state && strchr("}%", *c) && c[1] == '}')
            *state = '\0';
        else if (*state == '{' && strchr("'\"", *c))
            *state = *c;
        else if (*state == *c)
            *state = '{';
    }
    return *state == '{';
}

/* The number of the first line that reads the field, or 0. */
static unsigned find_line(const char *text, size_t length, const regex_t *regex)
{
    regmatch_t match[2] = {{0, (regoff_t)length}};
    const char *followed = text;
    char state = '\0';

    while (regexec(regex, text, COUNT_OF(match), match, REG_STARTEND) == 0) {
        if (is_jinja(&followed, text + match[1].rm_eo, &state)) {
            unsigned line = 1;

            for (; text < followed; text++)
                line += *text == '\n';
            return line;
        }
        match[0] = (regmatch_t){match[0].rm_eo, (regoff_t)length};
    }
    return 0;
}

/* Adds, as alternatives, the words in the second group of each match of the pattern. */
static void add_names(struct buffer *names, const char *text, const char *pattern)
{
    regex_t regex;

    regcomp(&regex, pattern, REG_EXTENDED);
    for (regmatch_t match[3]; regexec(&regex, text, COUNT_OF(match), match, 0) == 0;
         text += match[0].rm_eo) {
        for (regoff_t at = match[2].rm_so; at < match[2].rm_eo; at++) {
            size_t length = strspn(text + at, WORD_CHARACTERS);

            if (!length)
                continue;
            buffer_add_text(names, "|");
            buffer_add(names, text + at, length);
            at += (regoff_t)length;
        }
    }
    regfree(&regex);
}

static void compile_field(regex_t *regex, const char *text, const char *field, bool is_passed_on)
{
    struct buffer names = {};

    buffer_add_text(&names, "target");
    add_names(&names, text, ALIAS_PATTERN);
    if (is_passed_on)
        add_names(&names, text, MACRO_PATTERN);
    char *pattern = xformat(PATTERN, names.data, field);
    regcomp(regex, pattern, REG_EXTENDED);
    free(pattern);
    buffer_free(&names);
}

static void field_of_target(regex_t *regex, const char *text, const char *field)
{
    compile_field(regex, text, field, false);
}

static void field_of_parameter(regex_t *regex, const char *text, const char *field)
{
    compile_field(regex, text, field, true);
}

static void target_as_argument(regex_t *regex, const char *text, const char *word)
{
    (void)text, (void)word;
    regcomp(regex, ARGUMENT_PATTERN, REG_EXTENDED);
}

static char *find_place(const char *path, const char *word, compiler *compile)
{
    struct buffer text = {};
    unsigned line = 0;
    regex_t regex;

    if (buffer_add_path(&text, path) && text.length && strstr(text.data, word)) {
        compile(&regex, text.data, word);
        line = find_line(text.data, text.length, &regex);
        regfree(&regex);
    }
    buffer_free(&text);
    return line ? xformat("%s:%u", path, line) : NULL;
}

/* Hidden directories, dbt's own output and virtual environments. */
static bool holds_no_source(const FTSENT *directory)
{
    char *marker = xformat("%s/pyvenv.cfg", directory->fts_path);
    const char *names = directory->fts_level == 1 ? "@(.*|target|logs|node_modules)" : ".*";
    bool skipped = fnmatch(names, directory->fts_name, FNM_EXTMATCH) == 0 || !access(marker, F_OK);

    free(marker);
    return skipped;
}

static bool is_source(const FTSENT *entry)
{
    return (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
           fnmatch("*.@(sql|yml|yaml)", entry->fts_name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Only files that have the word are searched. */
static struct mention search(const char *directory, const char *word, compiler *compile)
{
    FTS *walk = must(fts_open((char *[]){(char *)directory, NULL},
                              FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
    struct mention mention = {};

    for (FTSENT *entry; (!mention.place || mention.in_package) && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level && holds_no_source(entry))
            fts_set(walk, entry, FTS_SKIP);
        char *place = is_source(entry) ? find_place(entry->fts_path, word, compile) : NULL;
        if (place) {
            free(mention.place);
            mention = (struct mention){place, strstr(place, "/dbt_packages/")};
        }
    }
    fts_close(walk);
    return mention;
}

struct mention project_find_mention(const char *directory, const char *field)
{
    struct mention argument = search(directory, "target", target_as_argument);
    bool is_passed_on = argument.place && !argument.in_package;

    free(argument.place);
    return search(directory, field, is_passed_on ? field_of_parameter : field_of_target);
}
