#include "unit.h"

#include <string.h>
#include <sys/mman.h>

#include "capture/probes/used_types.h"

#define RECORDS 300

/* The truth is libbpf's own reading of the running kernel's types. */
TEST(ids_are_those_that_libbpf_finds)
{
	CLEANUP(kernel_types_free) struct kernel_types kernel;
	struct btf *whole = btf__load_vmlinux_btf();

	kernel_types_read(&kernel);
	assert_int_equal(kernel.count, btf__type_cnt(whole));
	assert_int_equal(kernel_types_typedef(&kernel, "btf_trace_sched_switch"),
			 btf__find_by_name_kind(whole, "btf_trace_sched_switch", BTF_KIND_TYPEDEF));
	assert_int_equal(kernel_types_function(&kernel, "bpf_iter_task"),
			 btf__find_by_name_kind(whole, "bpf_iter_task", BTF_KIND_FUNC));
	assert_int_equal(kernel_types_record(&kernel, "no_such_record"), 0);
	assert_true(btf__resolve_size(whole, kernel.block_type) >=
		    btf__resolve_size(whole, kernel_types_record(&kernel, "task_struct")));
	btf__free(whole);
}

static const char *member_name(const struct btf *types, const struct btf_type *type, int index)
{
	return btf__name_by_offset(types, btf_members(type)[index].name_off);
}

/* Several of the kernel's types may have one name, so any copy with that layout will do. */
static bool has_copy(const struct btf *small, const struct btf *whole, uint32_t id, int member)
{
	const struct btf_type *type = btf__type_by_id(whole, id);

	for (uint32_t other = 1; other < btf__type_cnt(small); other++) {
		const struct btf_type *copy = btf__type_by_id(small, other);

		if (!btf_is_struct(copy) || copy->size != type->size ||
		    strcmp(btf__name_by_offset(small, copy->name_off),
			   btf__name_by_offset(whole, type->name_off)) != 0)
			continue;
		for (int i = 0; i < btf_vlen(copy); i++)
			if (!strcmp(member_name(small, copy, i),
				    member_name(whole, type, member)) &&
			    btf_member_bit_offset(copy, i) == btf_member_bit_offset(type, member) &&
			    btf_member_bitfield_size(copy, i) ==
				    btf_member_bitfield_size(type, member) &&
			    btf__resolve_size(small, btf_members(copy)[i].type) ==
				    btf__resolve_size(whole, btf_members(type)[member].type))
				return true;
	}
	return false;
}

TEST(a_used_member_keeps_its_place_and_size)
{
	CLEANUP(kernel_types_free) struct kernel_types kernel;
	struct btf *whole = btf__load_vmlinux_btf(), *object = btf__new_empty();
	int number = btf__add_int(object, "int", sizeof(int), 0), members[RECORDS];
	AUTO_CLOSE int file = memfd_create("types", MFD_CLOEXEC);
	AUTO_FREE char *path = alloc_printf("/proc/self/fd/%d", file);
	struct seed seed = {{20}};
	uint32_t ids[RECORDS];

	kernel_types_read(&kernel);
	for (int i = 0; i < RECORDS;) {
		ids[i] = kernel.records.items[random_below(&seed, kernel.records.count)];

		const struct btf_type *type = btf__type_by_id(whole, ids[i]);

		if (!btf_is_struct(type) || !btf_vlen(type))
			continue;

		AUTO_FREE char *name = alloc_printf("%s%s", kernel_types_name(&kernel, ids[i]),
						    i % 2 ? "___variant" : "");

		members[i] = random_below(&seed, btf_vlen(type));
		btf__add_struct(object, name, sizeof(int));
		btf__add_field(object, member_name(whole, type, members[i++]), number, 0, 0);
	}
	assert_true(used_types_write(file, &kernel, object));

	struct btf *small = btf__parse_raw(path);

	assert_non_null(small);
	assert_true(btf__type_cnt(small) < btf__type_cnt(whole) / 10);
	for (int i = 0; i < RECORDS; i++)
		assert_true(has_copy(small, whole, ids[i], members[i]));
	btf__free(small);
	btf__free(object);
	btf__free(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_are_those_that_libbpf_finds),
		cmocka_unit_test(a_used_member_keeps_its_place_and_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
