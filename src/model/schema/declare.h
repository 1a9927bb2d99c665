/* Include this before a table of keys to declare its structs. It has no include guard. */
#include "model/schema/rows.h"

#undef STRUCT
#undef KEY
#undef EXTRA_MEMBER
#undef END

#define STRUCT(tag, meaning) struct tag {
#define KEY(type, name, ...) SCHEMA_MEMBER_##type name;
#define EXTRA_MEMBER(...) __VA_ARGS__;
/* clang-format off */
#define END(tag) \
	}; \
	struct tag##_list { \
		struct tag *items; \
		size_t count, capacity; \
	}; \
	const struct schema *tag##_schema(void);
/* clang-format on */
