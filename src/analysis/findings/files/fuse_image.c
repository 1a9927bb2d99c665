#include <string.h>

#include "analysis/findings/files/rule.h"
#include "base/clock.h"
#include "base/text.h"

/* A container that only starts waits a few milliseconds for its image. */
#define LEAST_COST_S 0.005
#define LEAST_SHARE 0.01
/* What a metadata call costs where the kernel has the answer. */
#define LOCAL_CALL_S 2e-6

static bool is_image_helper(const char *name)
{
	static const char *const helpers[] = {"squashfuse", "fuse2fs", "fuse-overlayfs",
					      "erofsfuse",  "fuseiso", "archivemount",
					      "ratarmount"};

	for (size_t i = 0; name && i < COUNT_OF(helpers); i++)
		if (text_starts_with(name, helpers[i]))
			return true;
	return false;
}

/* Apptainer also runs helpers without an image and a mount point, to learn their options. */
static void fuse_image_prepare(struct io_cost *cost)
{
	array_each (process, &cost->table->profile->processes)
		cost->has_image_helper |= process->runtime && is_image_helper(process->program) &&
					  words_at(&process->arguments, 2);
}

/* A container's root is an image whatever serves it, and Apptainer lays an overlay on top. */
static bool is_fuse_image(const struct io_cost *cost, const struct profile_mount *mount)
{
	bool is_root = !file_name(cost->table, mount->name)->parent;
	const char *dot = strchr(mount->type, '.');

	if (text_starts_with(mount->type, "fuse"))
		return is_root || (dot && is_image_helper(dot + 1));
	return is_root && !strcmp(mount->type, "overlay") && cost->has_image_helper;
}

/* Only the time is taken: the calls would be the same on an unpacked tree. */
static void attribute_waits(struct io_cost *cost, struct file_access *access)
{
	struct io_loss entry = {0};

	for (int operation = 0; operation < OPERATION_COUNT; operation++) {
		struct io_load left = access->unattributed[operation],
			       waits = {.waiting_s = left.waiting_s};

		if (operation >= DIRECTIONS)
			waits.running_s = left.running_s;
		entry.calls += left.calls;
		entry.bytes += left.bytes;
		entry.lost_s += load_s(waits);
		if (operation >= DIRECTIONS)
			entry.lost_s -= fmin(left.calls * LOCAL_CALL_S, left.running_s);
		access_take(access, operation, waits);
	}
	if (access->usage.major_faults)
		entry.lost_s += seconds(access->usage.fault_ns);
	entry.operations = ALL_OPERATIONS;
	io_cost_add(cost, access, entry);
}

/* Whatever the kernel has not cached is a round trip to a helper, which may have to decompress. */
static void fuse_image_examine(struct used_file *file, struct io_cost *cost)
{
	if (!file->mount || !is_fuse_image(cost, file->mount))
		return;
	array_each (access, &file->accesses)
		attribute_waits(cost, access);
	array_each (failure, &file->failures)
		attribute_waits(cost, failure);
}

static bool fuse_image_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf("The job read %s from an image that is mounted with FUSE.",
				    cost->place);
	out->advice = alloc_string(
		"Unpack the image on a local disk (apptainer --unsquash), or use a kernel mount.");
	return out->cost_s >= fmax(LEAST_COST_S, LEAST_SHARE * cost->application_s);
}

const struct file_rule fuse_image_rule = {
	.id = "fuse-image",
	.prepare = fuse_image_prepare,
	.examine = fuse_image_examine,
	.describe = fuse_image_describe,
};
