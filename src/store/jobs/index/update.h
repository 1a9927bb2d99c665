/* Brings the index up to date, by rewriting only the segments whose sources have changed. */
#pragma once

#include "store/jobs/index/changes.h"

enum update_outcome {
	UPDATE_DONE,
	UPDATE_FOUND_DAMAGE,
	UPDATE_CANNOT_WRITE,
};

/* After a failure the catalog on the disk is still consistent, and the one in memory is not. */
enum update_outcome index_update(struct catalog *catalog, int index, const struct open_store *store,
				 struct store_changes *changes);
