/* Where the caller keeps their own index of a store, and their own copy of its accounting. */
#pragma once

#include <stdbool.h>

/* Open folders that nobody else can read or write. Each is -1 if there is none. */
struct index_place {
	int index, ledger;
};

#define NO_INDEX_PLACE ((struct index_place){-1, -1})

/* `store` is the open folder of `path`. Unless `may_create`, it only finds what is there. */
struct index_place index_place_open(int store, const char *path, bool may_create);
void index_place_close(struct index_place *place);
