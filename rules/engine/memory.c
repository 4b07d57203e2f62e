#include "rules/engine/memory.h"

#include <stdlib.h>

#define NODE_FLAGS (MEMORY_BACKUP_AWAITS_DROP | MEMORY_SEED_RESET | MEMORY_FORCE_IS_CARRIED)

void memory_assign(struct memory *to, const struct memory *from)
{
    for (size_t i = 0; i < REMEMBERED_COUNT; i++)
        statement_keep(&to->statements[i], from->statements[i]);
    char *marks = xstrdup(from->marks);

    free(to->marks);
    *to = *from;
    to->marks = marks;
}

void memory_set_marks(struct memory *memory, char *marks)
{
    free(memory->marks);
    memory->marks = marks;
}

void memory_free(struct memory *memory)
{
    memory_assign(memory, &(struct memory){});
}

void memory_on_commit(struct memory *memory)
{
    memory->flags &= NODE_FLAGS;
    model_locks_on_commit(&memory->model);
}

void memory_on_rollback(struct memory *memory)
{
    /* A rename that was answered outside this transaction is not undone with it. */
    if (memory_has_postponed(memory) && !(memory->flags & MEMORY_POSTPONED_IN_BLOCK))
        memory_on_commit(memory);
    else
        memory_free(memory);
}

void memory_restore_model(struct memory *memory, const struct memory *before)
{
    for (size_t i = REMEMBERED_STAGING; i <= REMEMBERED_STAGING_ROWS; i++)
        statement_keep(&memory->statements[i], before->statements[i]);
    memory_set_marks(memory, xstrdup(before->marks));
    memory->model = before->model;
}

void memory_on_new_node(struct memory *memory)
{
    memory->flags &= ~(unsigned)NODE_FLAGS;
    memory->sighting = 0;
    if (!(memory->flags & MEMORY_REFRESH_DUE))
        statement_keep(&memory->statements[REMEMBERED_INDEX_LISTING], NULL);
    statement_keep(&memory->statements[REMEMBERED_STAGING], NULL);
    statement_keep(&memory->statements[REMEMBERED_SECURED_SEED], NULL);
    memory->model = (struct model_locks){};
}

bool memory_has_postponed(const struct memory *memory)
{
    return memory->statements[REMEMBERED_SEED_DROP] ||
           memory->statements[REMEMBERED_FIRST_RENAME] ||
           memory->statements[REMEMBERED_SECOND_RENAME];
}

void memory_forget_postponed(struct memory *memory)
{
    statement_keep(&memory->statements[REMEMBERED_SEED_DROP], NULL);
    statement_keep(&memory->statements[REMEMBERED_FIRST_RENAME], NULL);
    statement_keep(&memory->statements[REMEMBERED_SECOND_RENAME], NULL);
    memory->flags &= ~(unsigned)MEMORY_POSTPONED_IN_BLOCK;
}

kind_set memory_partners_of_postponed(const struct memory *memory)
{
    return memory->statements[REMEMBERED_SEED_DROP] ? KIND(CREATE) | KIND(BEGIN) : KIND(RENAME);
}

bool memory_watches_every_statement(const struct memory *memory)
{
    return memory_has_postponed(memory) || memory->sighting ||
           memory->flags & (MEMORY_REFRESH_DUE | MEMORY_FORCE_IS_CARRIED);
}
