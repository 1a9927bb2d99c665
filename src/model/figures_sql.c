#include "model/figures_sql.h"

#include "model/usage.h"

static void add_figures(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct usage sum = {0}, more;
	byte_list packed = {0};

	for (int i = 0; i < count; i++) {
		const uint8_t *bytes = sqlite3_value_blob(values[i]);

		usage_unpack(&more, bytes, sqlite3_value_bytes(values[i]), NULL);
		usage_add(&sum, &more);
	}
	usage_pack(&sum, &packed);
	sqlite3_result_blob64(context, packed.items, packed.count, free);
}

void figures_sql_register(sqlite3 *database)
{
	sqlite3_create_function(database, "add_figures", 2, SQLITE_UTF8, NULL, add_figures, NULL,
				NULL);
}
