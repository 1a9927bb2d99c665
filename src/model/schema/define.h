/* Include this before a table of keys, in one source file, to define each struct's TAG_schema(). */
#include "model/schema/rows.h"

#undef STRUCT
#undef KEY
#undef EXTRA_MEMBER
#undef END

#define EXTRA_MEMBER(...)
/* clang-format off */
#define STRUCT(tag, text) \
	const struct schema *tag##_schema(void) \
	{ \
		typedef struct tag row; \
		static const char meaning[] = text; \
		static const struct schema_key keys[] = {
#define KEY(kind, member, ...) \
			{.offset = offsetof(row, member), .size = sizeof(((row *)0)->member), \
			 SCHEMA_KEY_##kind, .name = #member, .meaning = __VA_ARGS__},
#define END(tag) \
			{0}, \
		}; \
		static const struct schema schema = {#tag, meaning, sizeof(row), keys}; \
		return &schema; \
	}
/* clang-format on */
