#include "parser/statement.h"

#include <stdlib.h>

void statement_free(struct statement *statement)
{
    for (size_t i = 0; i < statement->table_count; i++)
        table_name_free(&statement->tables[i]);
    for (size_t i = 0; i < statement->name_count; i++)
        free(statement->names[i]);
    free(statement->tables);
    free(statement->names);
    *statement = (struct statement){.kind = statement->kind};
}
