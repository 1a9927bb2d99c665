#include "model/merge/piece.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "model/reader.h"

/* Both ends keep the connections with the lowest hashes, so they keep mostly the same ones. */
#define MAX_HANDSHAKES 256

struct piece_reader {
	struct reader reader; /* first, since the readers of rows get its address */
	struct piece *piece;
};

static void read_counts(struct reader *reader)
{
	struct piece *piece = ((struct piece_reader *)reader)->piece;

	piece->threads = reader_amount(reader, 0);
	piece->touches = reader_amount(reader, 1);
}

static void read_handshake(struct reader *reader)
{
	AUTO_FREE char *own = reader_text(reader, 1), *other = reader_text(reader, 2);
	int transport = reader_named(reader, 0, NAMES_TRANSPORT, TRANSPORT_UNIX);

	if (transport == TRANSPORT_TCP && !profile_link_is_local(transport, own))
		array_push(&((struct piece_reader *)reader)->piece->handshakes,
			   {hash_name(0, own, strlen(own)) + hash_name(0, other, strlen(other)),
			    reader_integer(reader, 3, NOT_YET, MAX_TIME_NS),
			    reader_integer(reader, 4, NOT_YET, MAX_TIME_NS)});
}

static int compare_handshakes(const void *a, const void *b)
{
	return ORDER(((const struct handshake *)a)->connection,
		     ((const struct handshake *)b)->connection);
}

static void piece_free(struct piece *piece)
{
	free(piece->path);
	profile_free(&piece->head);
	array_free(&piece->handshakes);
}

static bool read_piece(struct piece *piece, struct error *error)
{
	static const struct reader_table counts = {
		"threads", "SELECT (SELECT count(*) FROM threads), (SELECT count(*) FROM touches)",
		read_counts};
	/* Processes that share a connection each have a row. */
	static const struct reader_table links = {
		"links",
		"SELECT transport, own, other, ifnull(min(nullif(first_sent_ns, -1)), -1),"
		" ifnull(min(nullif(first_received_ns, -1)), -1) FROM links GROUP BY 1, 2, 3",
		read_handshake};
	struct piece_reader both = {.piece = piece};
	struct reader *reader = &both.reader;
	bool is_read = reader_open(reader, piece->path, error) &&
		       (piece->head = reader_profile(reader, READ_HEAD, error)) &&
		       reader_each(reader, &counts, 0, error) &&
		       (reader->version < 3 || reader_each(reader, &links, 0, error));

	reader_close(reader);
	return is_read;
}

bool piece_read(piece_list *pieces, const char *path, struct error *error)
{
	struct piece piece = {.path = alloc_string(path)};

	if (!read_piece(&piece, error)) {
		piece_free(&piece);
		return false;
	}
	piece.node_name = profile_text(piece.head, "scheduler_node") ?: profile_text(piece.head, "node") ?: "";
	piece.started_ns = profile_started_ns(piece.head);
	array_sort(&piece.handshakes, compare_handshakes);
	if (piece.handshakes.count > MAX_HANDSHAKES) {
		piece.handshakes.capacity = piece.handshakes.count = MAX_HANDSHAKES;
		piece.handshakes.items = alloc_resize(piece.handshakes.items, MAX_HANDSHAKES,
						      sizeof(struct handshake));
	}
	array_push(pieces, piece);
	return true;
}

void pieces_keep_if(piece_list *pieces,
		    bool (*is_kept)(const struct piece *piece, const void *context),
		    const void *context)
{
	AUTO_FREE bool *verdicts = alloc_zeroed(pieces->count + 1, sizeof(*verdicts));
	size_t kept = 0;

	/* All are judged first, since the context may be the list. */
	array_each (piece, pieces)
		verdicts[piece - pieces->items] = is_kept(piece, context);
	array_each (piece, pieces)
		if (verdicts[piece - pieces->items])
			pieces->items[kept++] = *piece;
		else
			piece_free(piece);
	pieces->count = kept;
}

void pieces_free(piece_list *pieces)
{
	array_each (piece, pieces)
		piece_free(piece);
	array_free(pieces);
}

bool piece_is_merged(const struct piece *piece)
{
	return profile_number(piece->head, "merged") > 0;
}

bool piece_is_of_step(const struct piece *piece)
{
	return profile_number(piece->head, "tasks") > 0;
}

bool piece_is_script(const struct piece *piece)
{
	return profile_has_script(piece->head);
}

bool pieces_agree(const struct piece *a, const struct piece *b, const char *fact)
{
	return !strcmp(profile_text(a->head, fact) ?: "", profile_text(b->head, fact) ?: "");
}
