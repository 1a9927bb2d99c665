#include "unit.h"

#include <string.h>

#include "model/libraries.h"

static const struct libraries built_in;

TEST(libraries_are_known_by_their_file_names)
{
	static const struct {
		const char *path;
		enum role role;
	} cases[] = {
		{"/usr/lib/libmpi.so.40", ROLE_MPI},
		{"/opt/cray/libmpi_cray.so.12", ROLE_MPI},
		{"/usr/lib/openmpi3/mca_btl_vader.so", ROLE_MPI},
		{"/usr/lib/openmpi3/mca_io_ompio.so", ROLE_MPI_IO},
		{"/usr/lib/ucx/libuct_cma.so.0", ROLE_COMMUNICATION},
		{"torch/lib/libgomp-a34b3233.so.1", ROLE_THREADING},
		{"libcuda.so.550.54", ROLE_GPU},
		{"/lib64/libc-2.28.so", ROLE_SYSTEM},
		{"[vdso]", ROLE_SYSTEM},
		{"/usr/lib/libmpfr.so.6", ROLE_APPLICATION},
		{"/usr/lib/libcurl.so.4", ROLE_APPLICATION},
		{"/opt/libmpi.so/bin/solver", ROLE_APPLICATION},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(libraries_object_role(&built_in, cases[i].path), cases[i].role);
}

TEST(libraries_that_pick_their_instructions_are_known)
{
	static const char *const adapting[] = {
		"/lib64/libc.so.6",
		"/lib64/libm.so.6",
		"/usr/lib/openmpi3/mca_op_avx.so",
		"/usr/lib/libopenblasp-r0.3.21.so",
		"numpy.libs/libscipy_openblas64_-ff651d7f.so",
		"[generated code]",
	};

	for (size_t i = 0; i < COUNT_OF(adapting); i++)
		assert_true(libraries_adapts_to_cpu(&built_in, adapting[i]));
	assert_false(libraries_adapts_to_cpu(&built_in, "/usr/lib/liblammps.so.0"));
	assert_false(libraries_adapts_to_cpu(&built_in, "/opt/openblas/bin/solver"));
}

TEST(functions_are_known_by_their_prefixes)
{
	assert_int_equal(libraries_symbol_role("PMPI_Allreduce"), ROLE_MPI);
	assert_int_equal(libraries_symbol_role("MPI_Init_thread"), ROLE_MPI_SETUP);
	assert_int_equal(libraries_symbol_role("MPI_Initialized"), ROLE_MPI);
	assert_int_equal(libraries_symbol_role("PMPI_File_write_all"), ROLE_MPI_IO);
	assert_int_equal(libraries_symbol_role("_Z15tMPI_Event_waitP12tMPI_Event_t"),
			 ROLE_THREADING);
	assert_int_equal(libraries_symbol_role("_Z8MPI_minev"), ROLE_APPLICATION);
	assert_int_equal(libraries_symbol_role("main"), ROLE_APPLICATION);
}

TEST(a_site_file_reads_alike_however_it_was_saved)
{
	static const char *const spellings[] = {
		"mpi libours.so*\ngpu libmpi.so.1 libtheirs.so",
		"\xef\xbb\xbf# Ours\r\n\r\nMPI\tlibours.so*\r\nGpu: libmpi.so.1, libtheirs.so\r\n",
		"\"mpi\";\"libours.so*\"\r;;\rgpu;libmpi.so.1;libtheirs.so # why not\r",
	};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		CLEANUP(libraries_free) struct libraries site = {0};
		struct error error;

		assert_true(libraries_parse(&site, spellings[i], "file", &error));
		assert_int_equal(site.rules.count, 3);
		assert_int_equal(libraries_object_role(&site, "/opt/libours.so.3"), ROLE_MPI);
		assert_int_equal(libraries_object_role(&site, "libmpi.so.1"), ROLE_GPU);
		assert_int_equal(libraries_object_role(&site, "libmpi.so.2"), ROLE_MPI);
	}
}

TEST(a_mistake_is_named_with_its_line)
{
	CLEANUP(libraries_free) struct libraries site = {0};
	struct error error;

	assert_false(libraries_parse(&site, "\r\nmpi a\r\nmip b", "file", &error));
	assert_string_equal(error.cause, "file, line 3: 'mip' is not a role");
	assert_false(libraries_parse(&site, "gpu", "file", &error));
	assert_non_null(strstr(error.cause, "not followed by a library"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libraries_are_known_by_their_file_names),
		cmocka_unit_test(libraries_that_pick_their_instructions_are_known),
		cmocka_unit_test(functions_are_known_by_their_prefixes),
		cmocka_unit_test(a_site_file_reads_alike_however_it_was_saved),
		cmocka_unit_test(a_mistake_is_named_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
