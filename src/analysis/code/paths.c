#include "analysis/code/paths.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/id_table.h"
#include "base/text.h"

#define GENERATED_CODE "[generated code]"
/* A real profile stays far below this. Beyond it, inlined calls are no longer expanded. */
#define MANY_PATHS (2 << 20)

#define INTERPRETERS NAME_LIST("python3", "libpython")
#define LANGUAGE_RUNTIMES                                                                          \
	NAME_LIST("libm.", "libm-", "libmvec", "libgfortran", "libifcore", "libifport",            \
		  "libflang", "libc++", "libstd-")
/* Where the standard libraries of C, C++ and Rust keep the code that is compiled into programs. */
#define STANDARD_SOURCES NAME_LIST("/include/c++/", "/lib/gcc/", "/lib/clang/", "/bits/", "/rustc/")

/* Other files in angle brackets are frozen modules, or wrappers that a package generated. */
#define TYPED_PYTHON                                                                               \
	NAME_LIST("<string>", "<stdin*", "<console>", "<input>", "<ipython-input-*",               \
		  "<python-input-*")

enum node_mark {
	NODE_IN_PYTHON = 1, /* it is a Python frame, or one of its callers is */
	NODE_CALLS_PYTHON = 2,
	NODE_IS_INNERMOST = 4,
};

struct path_builder {
	const struct profile *profile;
	struct code_paths *tree;
	enum role *object_roles;
	struct id_table functions, frames, paths;
	/* By object and name, numbered from 1: the one declaration, or NULL if there are several.
	 */
	struct id_table declared;
	ARRAY(const struct profile_function *) declarations;
	int32_t *frame_of_line, *frame_of_location; /* the latter has the innermost */
};

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_name(seed, text ?: "", text ? strlen(text) : 0);
}

static const char *source_path(const struct profile *profile, int32_t source)
{
	return source ? profile->call_tree.sources.items[source - 1] : NULL;
}

static enum role role_of(const struct code_function *function, enum role of_object)
{
	if (function->language != LANGUAGE_NATIVE)
		return ROLE_APPLICATION;

	enum role role = libraries_symbol_role(function->name) ?: of_object;

	if (!role &&
	    (text_starts_with_any(function->object, LANGUAGE_RUNTIMES) ||
	     text_has_any(function->file, STANDARD_SOURCES) || !strcmp(function->name, "_start")))
		return ROLE_SYSTEM;
	return role;
}

enum code_owner code_owner_of_python(const char *file)
{
	if (text_has_any(file, NAME_LIST("/site-packages/", "/dist-packages/")))
		return OWNER_PACKAGE;
	return text_matches_any(file, NAME_LIST("<*>", "*/lib/python3*/*", "*/lib64/python3*/*")) &&
			       !text_matches_any(file, TYPED_PYTHON)
		       ? OWNER_PYTHON
		       : OWNER_USER;
}

static const char *object_name(const struct profile *profile, int32_t object)
{
	return object ? basename(profile->objects.items[object - 1].path) : NULL;
}

static uint64_t hash_symbol(const struct profile *profile, int32_t object, const char *name)
{
	return hash_text(hash_text(0, object_name(profile, object)), name);
}

/* The name is copied. */
static int32_t add_function(struct path_builder *builder, const char *name, int32_t object,
			    struct code_function function)
{
	uint64_t hash = hash_text(hash_symbol(builder->profile, object, name), function.file);

	/* One Python file can have many functions called __init__ or <lambda>. */
	if (function.language == LANGUAGE_PYTHON)
		hash = hash_number(hash, function.line);

	int32_t id = id_table_find(&builder->functions, hash);

	if (id)
		return id;
	function.name = alloc_string(name);
	function.object = object_name(builder->profile, object);
	function.owner = function.language == LANGUAGE_PYTHON ? code_owner_of_python(function.file)
							      : OWNER_USER;
	function.role = role_of(&function, builder->object_roles[object]);
	function.is_interpreter = text_starts_with_any(function.object, INTERPRETERS);
	array_push(&builder->tree->functions, function);
	return id_table_add(&builder->functions, hash, builder->tree->functions.count - 1);
}

static int32_t add_frame(struct path_builder *builder, struct code_frame frame)
{
	uint64_t hash =
		hash_text(hash_number(0, (uint64_t)frame.function << 32 | frame.line), frame.file);
	int32_t id = id_table_find(&builder->frames, hash);

	if (id)
		return id;
	array_push(&builder->tree->frames, frame);
	return id_table_add(&builder->frames, hash, builder->tree->frames.count - 1);
}

static void note_declaration(struct path_builder *builder, const struct profile_line *line,
			     int32_t object)
{
	const struct profile *profile = builder->profile;
	const struct profile_function *stored =
		&profile->call_tree.functions.items[line->function - 1];

	if (!object || !stored->source)
		return;

	uint64_t hash = hash_symbol(profile, object, stored->name);
	int32_t id = id_table_find(&builder->declared, hash);

	if (!id || !builder->declarations.items) {
		array_push(&builder->declarations, {stored});
		id_table_add(&builder->declared, hash, builder->declarations.count);
		return;
	}

	const struct profile_function **first = &builder->declarations.items[id - 1];

	if (*first && strcmp(source_path(profile, (*first)->source),
			     source_path(profile, stored->source)) != 0)
		*first = NULL;
}

/* Some of a function's addresses may have been named from its symbol alone, without a file. */
static const struct profile_function *
declaration_of(const struct path_builder *builder, const struct profile_line *line, int32_t object)
{
	const struct profile_function *stored =
		&builder->profile->call_tree.functions.items[line->function - 1];
	int32_t id = stored->source
			     ? 0
			     : id_table_find(&builder->declared,
					     hash_symbol(builder->profile, object, stored->name));

	return (id ? builder->declarations.items[id - 1] : NULL) ?: stored;
}

static int32_t add_named_frame(struct path_builder *builder, const struct profile_line *line,
			       int32_t object)
{
	const struct profile *profile = builder->profile;
	const struct profile_function *stored = declaration_of(builder, line, object);
	struct code_function function = {
		.file = source_path(profile, stored->source),
		.line = stored->line,
		.language = stored->language,
		/* The recorder names a function that has no symbol by the offset of its start. */
		.is_named = !object || !strstr(stored->name, "+0x"),
	};

	return add_frame(builder,
			 (struct code_frame){add_function(builder, stored->name, object, function),
					     line->line, source_path(profile, line->source)});
}

static int32_t add_unnamed_frame(struct path_builder *builder, const char *name, int32_t object)
{
	struct code_function function = {.language = strcmp(name, GENERATED_CODE) ? LANGUAGE_NATIVE
										  : LANGUAGE_JIT};

	return add_frame(builder, (struct code_frame){.function = add_function(builder, name,
									       object, function)});
}

static int32_t add_address_frame(struct path_builder *builder,
				 const struct profile_location *location)
{
	if (!location->object)
		return 0;

	const char *object = object_name(builder->profile, location->object);
	bool is_unknown = location->offset == UNKNOWN_OFFSET;

	if ((is_unknown && *object == '[') || !strcmp(object, GENERATED_CODE))
		return add_unnamed_frame(builder, object, location->object);

	AUTO_FREE char *name = is_unknown ? alloc_printf("%s" UNKNOWN_ADDRESS, object)
					  : alloc_printf("%s+0x%" PRIx64, object, location->offset);

	return add_unnamed_frame(builder, name, location->object);
}

static void add_frames(struct path_builder *builder)
{
	const struct call_tree *stored = &builder->profile->call_tree;

	array_each (location, &stored->locations)
		for (uint32_t i = 0; i < location->line_count; i++)
			note_declaration(builder, &stored->lines.items[location->first_line + i],
					 location->object);
	builder->frame_of_location[LOCATION_CUT] = add_unnamed_frame(builder, CUT_FUNCTION, 0);
	for (size_t id = 1; id <= stored->locations.count; id++) {
		const struct profile_location *location = &stored->locations.items[id - 1];

		/* It is no caller. Without a frame, its node has no path. */
		if (r_line_at(stored, id))
			continue;
		for (size_t i = location->first_line;
		     i < location->first_line + location->line_count; i++)
			builder->frame_of_line[i] =
				add_named_frame(builder, &stored->lines.items[i], location->object);

		int32_t frame = location->line_count ? builder->frame_of_line[location->first_line]
						     : add_address_frame(builder, location);

		builder->frame_of_location[id] = frame;
		builder->tree->function_of_location[id] =
			builder->tree->frames.items[frame].function;
	}
}

static bool is_python(const struct code_paths *tree, int32_t path)
{
	return path_function(tree, path)->language == LANGUAGE_PYTHON;
}

static int32_t add_path(struct path_builder *builder, int32_t parent, int32_t frame,
			bool is_inlined)
{
	struct code_paths *tree = builder->tree;

	if (!parent && !frame)
		return 0;
	/* The innermost frame replaces its caller, so that self time stays right. */
	if (tree->paths.items[parent].depth == MAX_PATH_DEPTH)
		parent = tree->paths.items[parent].parent;

	uint64_t hash = hash_number(0, (uint64_t)parent << 32 | frame);
	int32_t id = id_table_find(&builder->paths, hash);

	if (id)
		return id;
	id = tree->paths.count;

	struct code_path above = tree->paths.items[parent];
	struct code_path *path = array_push(
		&tree->paths,
		{.parent = parent,
		 .frame = frame,
		 .owner = id,
		 .application = above.application,
		 .depth = above.depth + 1,
		 .is_cut = above.is_cut || frame == builder->frame_of_location[LOCATION_CUT],
		 .is_inlined = is_inlined});
	const struct code_function *function = path_function(tree, id);

	if (!is_python(tree, id) && is_python(tree, above.owner))
		path->owner = above.owner;
	/* Whatever a GPU or communication library calls works for that library. */
	path->is_in_library = above.is_in_library || function->role >= ROLE_GPU;
	if (is_python(tree, path->owner))
		path->application = path->owner;
	else if (!path->is_in_library && !function->role &&
		 (function->object || function->is_named))
		path->application = id;
	return id_table_add(&builder->paths, hash, id);
}

static const struct code_function *node_function(const struct path_builder *builder, size_t node)
{
	int32_t location = builder->profile->call_tree.nodes.items[node - 1].location;

	return &builder->tree->functions.items[builder->tree->function_of_location[location]];
}

static uint8_t *mark_nodes(const struct path_builder *builder)
{
	const struct call_tree *stored = &builder->profile->call_tree;
	uint8_t *marks = alloc_zeroed(stored->nodes.count + 1, sizeof(*marks));

	for (size_t node = 1; node <= stored->nodes.count; node++)
		if (marks[stored->nodes.items[node - 1].parent] ||
		    node_function(builder, node)->language == LANGUAGE_PYTHON)
			marks[node] = NODE_IN_PYTHON;
	for (size_t node = stored->nodes.count; node > 0; node--)
		if (marks[node])
			marks[stored->nodes.items[node - 1].parent] |= NODE_CALLS_PYTHON;
	array_each (sample, &stored->samples)
		marks[sample->node] |= NODE_IS_INNERMOST;
	return marks;
}

/* Outside Python code, the interpreter's innermost frame stays, because its time is its own. */
static bool is_hidden(const struct code_function *function, uint8_t marks)
{
	return function->is_interpreter && (marks & NODE_IN_PYTHON || marks == NODE_CALLS_PYTHON);
}

static int32_t add_calls(struct path_builder *builder, int32_t path, int32_t location)
{
	const struct profile_location *stored =
		location ? &builder->profile->call_tree.locations.items[location - 1] : NULL;
	uint32_t count = stored && builder->tree->paths.count < MANY_PATHS ? stored->line_count : 0;

	for (uint32_t i = count; i > 1; i--)
		path = add_path(builder, path, builder->frame_of_line[stored->first_line + i - 1],
				i < count);
	return add_path(builder, path, builder->frame_of_location[location], count > 1);
}

static void add_paths(struct path_builder *builder)
{
	const struct call_tree *stored = &builder->profile->call_tree;
	AUTO_FREE uint8_t *marks = mark_nodes(builder);
	int32_t *paths = builder->tree->path_of_node;

	for (size_t id = 1; id <= stored->nodes.count; id++) {
		const struct profile_node *node = &stored->nodes.items[id - 1];

		paths[id] = is_hidden(node_function(builder, id), marks[id])
				    ? paths[node->parent]
				    : add_calls(builder, paths[node->parent], node->location);
	}
}

struct code_paths code_paths_build(const struct profile *profile, const struct libraries *libraries)
{
	const struct call_tree *stored = &profile->call_tree;
	AUTO_FREE enum role *roles = alloc_zeroed(profile->objects.count + 1, sizeof(*roles));
	AUTO_FREE int32_t *of_line = alloc_zeroed(stored->lines.count + 1, sizeof(int32_t));
	AUTO_FREE int32_t *of_location = alloc_zeroed(stored->locations.count + 1, sizeof(int32_t));
	struct code_paths tree = {
		.path_of_node = alloc_zeroed(stored->nodes.count + 1, sizeof(int32_t)),
		.function_of_location = alloc_zeroed(stored->locations.count + 1, sizeof(int32_t)),
	};
	struct path_builder builder = {profile, &tree, roles, .frame_of_line = of_line,
				       .frame_of_location = of_location};

	array_each (object, &profile->objects)
		roles[object->id] = libraries_object_role(libraries, object->path);
	array_push(&tree.functions, {.name = alloc_string(UNKNOWN_FUNCTION)});
	array_push(&tree.frames, {0});
	array_push(&tree.paths, {0});
	add_frames(&builder);
	id_table_free(&builder.declared);
	array_free(&builder.declarations);
	id_table_free(&builder.functions);
	id_table_free(&builder.frames);
	add_paths(&builder);
	id_table_free(&builder.paths);
	return tree;
}

void code_paths_free(struct code_paths *tree)
{
	array_each (function, &tree->functions)
		free(function->name);
	array_free(&tree->functions);
	array_free(&tree->frames);
	array_free(&tree->paths);
	free(tree->path_of_node);
	free(tree->function_of_location);
	*tree = (struct code_paths){0};
}
