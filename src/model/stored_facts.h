/* Several facts of one profile, without reading the rest. Opening it takes most of the time. */
#pragma once

struct reader;

/* NULL if the file is not a profile that this whorl can read. */
struct reader *stored_facts_open(const char *path);
/* NULL if there is no such fact, or if `facts` is NULL. */
char *stored_facts_text(struct reader *facts, const char *name);
void stored_facts_close(struct reader **facts);
