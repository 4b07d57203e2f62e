/* What the command line and the environment asked for. Set once, before anything starts. */
#pragma once

#include "proxy/config/endpoint.h"
#include "rules/rules.h"

#define VACUUM_SLOT_LIMIT 64
#define SERVE_PORT "6543"

enum command {
    COMMAND_SERVE = 1 << 0,
    COMMAND_EXEC = 1 << 1,
    COMMAND_EXPLAIN = 1 << 2,
};

/* An option's value is the position of the word in its _CHOICES, so each enum has that order. */
#define LOG_SQL_CHOICES "rules|all|none"
enum log_sql {
    LOG_SQL_RULES,
    LOG_SQL_ALL,
    LOG_SQL_NONE,
};

#define LOG_LEVEL_CHOICES "info|notice|warn|error"
enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_NOTICE,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_UNSET,
};

#define LOG_FORMAT_CHOICES "text|json"
enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

#define SSLMODE_CHOICES "disable|prefer|require|verify-ca|verify-full"
enum sslmode {
    SSLMODE_DISABLE,
    SSLMODE_PREFER,
    SSLMODE_REQUIRE,
    SSLMODE_VERIFY_CA,
    SSLMODE_VERIFY_FULL,
    SSLMODE_UNSET,
};

struct report_file {
    char *path;
    bool is_html; /* or else JSON */
};

struct report_files {
    struct report_file *files;
    size_t count;
};

struct settings {
    enum command command;
    char **operands; /* what follows the options; ends with NULL */

    struct endpoint upstream;  /* exec may leave it unset, until it has read dbt's profile */
    struct endpoint certified; /* the name on its certificate; the same, but for libpq's hostaddr */
    struct endpoint listen;
    struct endpoint http;
    enum log_sql log_sql;
    enum log_level log_level;
    enum log_format log_format;
    struct report_files reports;

    enum sslmode sslmode;
    const char *upstream_ca;
    const char *tls_cert;
    const char *tls_key;
    bool allow_plaintext;
    bool allow_trust;

    struct rule_settings rules;
    unsigned vacuum_slots;
    uint64_t vacuum_wait_limit_ms; /* 0 for none */
    const char *lock_url;
    const char *cluster_name;

    uint64_t stop_timeout_ms; /* 0 for none */
    bool strict;
    bool redshift;
};

extern struct settings settings;
