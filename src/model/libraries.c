#include "model/libraries.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define SYSTEM_FILE "/etc/whorl/libraries"
#define MAX_FILE_BYTES (1 << 20)

struct role_patterns {
	enum role role;
	const char *const *list;
};

/* In both tables the first match counts. Wheels add a hash to a name, as in libgomp-a34b3233.so. */
static const struct role_patterns object_patterns[] = {
	{ROLE_MPI_IO, NAME_LIST("mca_io_*", "mca_fcoll_*", "mca_fbtl_*", "mca_fs_*",
				"mca_sharedfp_*", "libmca_common_ompio*")},
	{ROLE_MPI_SETUP, NAME_LIST("libpmix[.-]*", "libpmi[.-]*", "libpmi2[.-]*",
				   "libopen-rte[.-]*", "mca_pmix_*", "mca_ess_*")},
	{ROLE_MPI,
	 NAME_LIST("libmpi[.-]*", "libmpi_*", "libmpich*", "libmpifort*", "libmpicxx*", "libmpi++*",
		   "libopen-pal[.-]*", "mca_*.so", "libmca_common_*", "libmpl[.-]*")},
	{ROLE_COMMUNICATION,
	 NAME_LIST("libucp[.-]*", "libuct[._-]*", "libucs[._-]*", "libucc[._-]*", "libfabric[.-]*",
		   "lib*-fi.so*", "libpsm2[.-]*", "libpsm_infinipath*", "libcxi[.-]*",
		   "libibverbs[.-]*", "librdmacm[.-]*", "libmlx[45][.-]*", "libefa[.-]*",
		   "libxpmem[.-]*", "libhcoll[.-]*", "libsharp*", "libugni[.-]*", "libnccl[.-]*",
		   "librccl[.-]*", "libgasnet*", "liboshmem[.-]*", "libsma[.-]*",
		   (MPI4PY_PREFIX "*.so"))},
	{ROLE_THREADING, NAME_LIST("libgomp[.-]*", "libomp[.-]*", "libiomp5[.-]*", "libnvomp[.-]*",
				   "libcraymp[.-]*", "libtbb[.-]*")},
	{ROLE_GPU, NAME_LIST("libcuda[.-]*", "libcudart[.-]*", "libnvidia-opencl[.-]*",
			     "libamdhip64[.-]*", "libhsa-runtime64[.-]*", "libze_*")},
	{ROLE_SYSTEM, NAME_LIST("libc[.-]*", "libpthread[.-]*", "librt[.-]*", "libdl[.-]*",
				"ld-*.so*", "\\[vdso]", "libgcc_s[.-]*", "libstdc++[.-]*")},
};

/*
 * Code without a role that has a version for each processor, and picks one at run time. A JIT
 * compiler likewise generates its code for the processor that it runs on.
 */
static const char *const *const dispatching_patterns = NAME_LIST(
	"libm[.-]*", "libmvec[.-]*", "libimf[.-]*", "libsvml[.-]*", "libintlc[.-]*", "libamdlibm*",
	"libgfortran[.-]*", "*openblas*", "libblas.so*", "libblis*", "libmkl_*", "libarmpl*",
	"libfftw3*", "libdnnl[.-]*", "libtorch_cpu*", "_multiarray_umath*", "libgmp[.-]*",
	"libcrypto[.-]*", "libgnutls[.-]*", "libnettle[.-]*", "libgcrypt[.-]*", "libzstd[.-]*",
	"liblzma[.-]*", "libdeflate[.-]*", "libz-ng[.-]*", "libisal[.-]*", "libjpeg[.-]*",
	"\\[generated code]");

/* For code that is linked in statically, and to tell the calls of one library apart. */
static const struct role_patterns symbol_prefixes[] = {
	{ROLE_MPI_SETUP, NAME_LIST("MPI_Init", "PMPI_Init", "MPI_Finalize", "PMPI_Finalize",
				   "ompi_mpi_init", "ompi_mpi_finalize", "MPIR_Init_impl",
				   "MPII_Init_thread", "MPIR_Finalize_impl")},
	{ROLE_MPI_IO, NAME_LIST("MPI_File_", "PMPI_File_", "ADIO_", "ADIOI_", "MPIOI_")},
	{ROLE_MPI, NAME_LIST("MPI_", "PMPI_", "MPIR_", "MPID_", "MPIDI_", "MPIDU_", "MPIC_",
			     "MPII_", "ompi_", "opal_", "mca_btl_", "mca_pml_", "mca_coll_")},
	{ROLE_COMMUNICATION, NAME_LIST("ucp_", "uct_", "ofi_", "psm2_")},
	{ROLE_THREADING,
	 NAME_LIST("GOMP_", "gomp_", "__kmp", "pthread_mutex_", "pthread_spin_", "pthread_cond_",
		   "pthread_barrier_", "pthread_rwlock_", "__pthread_mutex_", "__pthread_cond_",
		   "__lll_lock_", "sem_wait", "sem_timedwait", "sem_post", "sched_yield",
		   "__sched_yield", "tMPI_Event_wait", "tMPI_Barrier_wait", "tMPI_Spinlock_lock")},
};

/* These are cheap queries that programs make at any time. */
static const char *const not_setup[] = {"MPI_Initialized", "PMPI_Initialized", "MPI_Finalized",
					"PMPI_Finalized", NULL};

static const char *const role_names[ROLE_COUNT] = {
	[ROLE_APPLICATION] = "application",
	[ROLE_SYSTEM] = "system",
	[ROLE_THREADING] = "threading",
	[ROLE_GPU] = "gpu",
	[ROLE_COMMUNICATION] = "communication",
	[ROLE_MPI] = "mpi",
	[ROLE_MPI_IO] = "mpi-io",
	[ROLE_MPI_SETUP] = "mpi-setup",
};

enum role libraries_object_role(const struct libraries *libraries, const char *path)
{
	const char *name = basename(path);

	array_each (rule, &libraries->rules)
		if (!fnmatch(rule->pattern, strchr(rule->pattern, '/') ? path : name, 0))
			return rule->role;
	for (size_t i = 0; i < COUNT_OF(object_patterns); i++)
		if (text_matches_any(name, object_patterns[i].list))
			return object_patterns[i].role;
	return ROLE_APPLICATION;
}

bool libraries_adapts_to_cpu(const struct libraries *libraries, const char *path)
{
	return libraries_object_role(libraries, path) != ROLE_APPLICATION ||
	       text_matches_any(basename(path), dispatching_patterns);
}

enum role libraries_symbol_role(const char *symbol)
{
	/* A large library has hundreds of thousands of mangled names. Only thread-MPI's have a
	 * role. */
	if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R')) {
		symbol += 2 + strspn(symbol + 2, "0123456789");
		if (!text_starts_with(symbol, "tMPI_"))
			return ROLE_APPLICATION;
	}
	for (size_t i = 0; i < COUNT_OF(symbol_prefixes); i++)
		for (const char *const *prefix = symbol_prefixes[i].list; *prefix; prefix++)
			if (*symbol == **prefix && text_starts_with(symbol, *prefix))
				return text_is_in(symbol, not_setup) ? ROLE_MPI
								     : symbol_prefixes[i].role;
	return ROLE_APPLICATION;
}

static bool parse_line(struct libraries *libraries, char *line, struct error *error)
{
	static const char separators[] = " \t\r,;:=\"'";
	char *rest, *word;
	int role = 0;

	line[strcspn(line, "#")] = '\0';
	word = strtok_r(line, separators, &rest);
	if (!word)
		return true;
	while (role < ROLE_COUNT && strcasecmp(word, role_names[role]) != 0)
		role++;
	if (role == ROLE_COUNT)
		return error_set(error, "'%.80s' is not a role", word);
	word = strtok_r(NULL, separators, &rest);
	if (!word)
		return error_set(error, "the role '%s' is not followed by a library name",
				 role_names[role]);
	for (; word; word = strtok_r(NULL, separators, &rest))
		array_push(&libraries->rules, {role, alloc_string(word)});
	return true;
}

bool libraries_parse(struct libraries *libraries, const char *text, const char *path,
		     struct error *error)
{
	AUTO_FREE char *copy = alloc_string(text_skip_byte_order_mark(text));
	char *rest = copy;

	for (int number = 1; rest; number++) {
		char *line = rest, *end = rest + strcspn(rest, "\r\n");

		rest = *end ? end + 1 + text_starts_with(end, "\r\n") : NULL;
		*end = '\0';
		if (!parse_line(libraries, line, error)) {
			error_wrap(error, "%s, line %d", path, number);
			return error_remedy(
				error, "Write a role and file names, as in `mpi libmympi.so*`, or "
				       "start the line with #. The roles are mpi, mpi-io, "
				       "mpi-setup, communication, threading, gpu, system and "
				       "application.");
		}
	}
	return true;
}

bool libraries_load(struct libraries *libraries, struct error *error)
{
	const char *named = getenv("WHORL_LIBRARIES");
	const char *path = named && *named ? named : SYSTEM_FILE;
	size_t size;
	AUTO_FREE char *text = file_read(path, MAX_FILE_BYTES, &size);

	if (!text && errno == ENOENT && path != named)
		return true;
	if (!text) {
		error_system(error, "cannot read the table of libraries '%s'", path);
		return error_remedy(error, "WHORL_LIBRARIES must name a text file of up to 1 MiB.");
	}
	if (strlen(text) != size) {
		error_set(error, "the table of libraries '%s' is UTF-16, or is not a text file",
			  path);
		return error_remedy(error, "Save it as UTF-8.");
	}
	return libraries_parse(libraries, text, path, error);
}

void libraries_free(struct libraries *libraries)
{
	array_each (rule, &libraries->rules)
		free(rule->pattern);
	array_free(&libraries->rules);
}
