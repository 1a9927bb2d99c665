#include "analysis/code/user_code.h"

#include <string.h>

#include "base/text.h"

#define IO_LIBRARIES                                                                               \
	NAME_LIST("libhdf5*", "libnetcdf*", "libpnetcdf*", "libadios*", "libcgns*", "libsilo*",    \
		  "libcfitsio*", "libhts[.-]*", "libsqlite3*", "libarrow*", "libparquet*",         \
		  "libz[.-]*", "libbz2*", "liblzma*", "libzstd*", "libtiff*", "libpng*",           \
		  "libboost_*", "libglib-*", "libdarshan*", "libaio*", "libuv[.-]*", "libnode*",   \
		  "libjvm.*", "libjava.*", "libnio.*")
/* Those libraries and the languages' own, where they are linked in or compiled at run time. */
#define IO_FUNCTIONS                                                                               \
	NAME_LIST("_IO_*", "__*", "_start", "_gfortran*", "_dl_*", "H5*", "nc_*", "NC_*",          \
		  "NC[34]_*", "sqlite3*", "std::*", "<std::*", "core::*", "boost::*",              \
		  "for_*_seq*", "for__*", "os.*", "syscall.*", "runtime.*", "runtime/*",           \
		  "internal/*", "bufio.*", "io.*", "fmt.*", "java.*", "*java/*", "*java.io.*",     \
		  "*java.nio.*", "*sun.nio.*", "*node:*", "node::*", "uv_*", "*@plt")
#define C_FUNCTIONS                                                                                \
	NAME_LIST("read", "write", "pread", "pread64", "pwrite", "pwrite64", "readv", "writev",    \
		  "open", "open64", "openat", "close", "lseek", "lseek64", "stat", "stat64",       \
		  "lstat", "lstat64", "fstat", "fstat64", "fstatat", "fstatat64", "access",        \
		  "fsync", "fdatasync", "unlink", "rename", "mkdir", "fopen", "fopen64", "fclose", \
		  "fread", "fwrite", "fflush", "fseek", "fgets", "fputs", "fputc", "puts",         \
		  "printf", "fprintf", "vfprintf", "opendir", "readdir", "readdir64", "syscall",   \
		  "new_do_write")

bool function_is_users_python(const struct code_function *function)
{
	return function->language == LANGUAGE_PYTHON && function->owner == OWNER_USER;
}

static bool is_cut(const struct code_function *function)
{
	return !strcmp(function->name, CUT_FUNCTION);
}

/* An installed package stands in where no script of the user's is on the stack, as in a worker. */
static int32_t python_frame_of(const struct code_paths *tree, int32_t path)
{
	int32_t in_package = 0;

	for (; path && !is_cut(path_function(tree, path)); path = tree->paths.items[path].parent) {
		const struct code_function *function = path_function(tree, path);

		if (function->language != LANGUAGE_PYTHON)
			continue;
		if (function->owner == OWNER_USER)
			return tree->paths.items[path].frame;
		if (function->owner == OWNER_PACKAGE && !in_package)
			in_package = tree->paths.items[path].frame;
	}
	return in_package;
}

static bool is_library(const struct code_function *function)
{
	return function->role || text_matches_any(function->object, IO_LIBRARIES) ||
	       (function->is_named && (text_matches_any(function->name, IO_FUNCTIONS) ||
				       text_is_in(function->name, C_FUNCTIONS)));
}

int32_t user_frame_of(const struct code_paths *tree, int32_t path)
{
	int32_t found = path_in_application(tree, path);

	if (path_function(tree, found)->language == LANGUAGE_PYTHON)
		return python_frame_of(tree, found);
	while (found && is_library(path_function(tree, found)))
		found = tree->paths.items[found].parent;
	/* The true caller may be among the frames that are missing. */
	for (; path && path != found; path = tree->paths.items[path].parent)
		if (is_cut(path_function(tree, path)))
			return 0;

	const struct code_function *function = path_function(tree, found);

	return function->is_named && !function->is_interpreter ? tree->paths.items[found].frame : 0;
}
