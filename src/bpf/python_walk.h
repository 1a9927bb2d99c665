/*
 * Walks a thread's Python frames. The probes and the recorder both compile it, so it is written in
 * steps that the verifier can check one by one. Older kernels allow calls to be 8 deep, and the
 * probes are at 7 here.
 *
 * Nothing has to be known about the process. CPython keeps each thread's PyThreadState under a
 * pthread key, so the walk looks at the values of the thread's keys. It accepts one as a layout's
 * thread state if it holds the thread's id and leads to a code object of that layout's size.
 *
 * The probes cannot read a page that would fault. NUMA balancing leaves every page like that until
 * the job next touches it, so the walk goes on without whatever it can spare.
 *
 * The including file first defines:
 *
 *     python_host       a type, for what the rest need
 *     PYTHON_STEP       the attributes of a step
 *     python_read       (host, into, size, address), which returns whether it could
 *     python_send       (host, kind, contents, size), the same
 *     python_is_sent    (host, code), whether the recorder has that code's texts
 *     python_note_sent  (host, code)
 *     python_remember   (host, key, value), for later walks
 *     python_recall     (host, key), which returns the value or 0
 */
#pragma once

#include <stdbool.h>

#include "bpf/python_layouts.h"
#include "bpf/python_records.h"
#include "bpf/stack_records.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))
/* Each copy of an instruction adds to the time that the probes take to load. */
#define PYTHON_PLAIN_LOOP _Pragma("GCC unroll 1")

/* Each step reads one frame or sends one piece of text. */
#define MAX_PYTHON_STEPS 2048
#define PYTHON_KEY_WORDS 64
#define PYTHON_STATE_BYTES 192
#define PYTHON_TEXT_HEAD_BYTES 40
/* Any offset of a layout lies within this many words. */
#define PYTHON_OBJECT_WORDS 32
#define PYTHON_TAIL_WORDS 4
#define PYTHON_HASHED_WORDS (PYTHON_TAIL_WORDS + 2)
#define PYTHON_SEEN_BITS 5
#define PYTHON_TAG_BITS 3ULL

/* Offsets from a pthread_t. glibc has the values of 32 keys there, and pointers to further ones. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define GLIBC_ROBUST_LIST 0x2e0
#define MUSL_KEYS 128
#else
#define GLIBC_ROBUST_LIST 0xe0
#define MUSL_KEYS 112
#define MUSL_THREAD_POINTER 200
#endif
#define GLIBC_KEYS (GLIBC_ROBUST_LIST + 0x30)
#define GLIBC_MORE_KEYS (GLIBC_KEYS + 8 * PYTHON_KEY_WORDS + 8)

/* The start of one of CPython's structures. */
union python_object {
	__u64 words[PYTHON_OBJECT_WORDS];
	__s32 ints[2 * PYTHON_OBJECT_WORDS];
	__u8 bytes[8 * PYTHON_OBJECT_WORDS];
};

struct python_text_place {
	__u64 address; /* 0 if it cannot be read */
	__u32 size, width;
};

/* A deep stack is mostly recursion, so each walk reads a code object only once. */
struct python_seen_code {
	__u64 walk_number, address, code;
	__u32 shape;
	__s32 first_traceable; /* in bytes */
};

struct python_walk {
	python_host host;
	struct python_layout layout;
	__u64 thread_id;
	__u64 frame, cframe;	 /* the next ones */
	__u64 number;		 /* of the walk */
	__u64 code;		 /* the hash of the last code object that was read */
	__u32 frame_count;	 /* in `frames` */
	__u32 text, text_offset; /* what to send next; `text` is PYTHON_TEXTS for nothing */
	__u64 word;
	struct python_seen_code seen[1 << PYTHON_SEEN_BITS];
	struct python_text_place places[PYTHON_TEXTS];
	__u64 keys[PYTHON_KEY_WORDS], hashed[PYTHON_HASHED_WORDS];
	union python_object head; /* of the thread state, and later of a text */
	union python_object frame_head, code_head;
	struct python_frames_part frames;
	struct python_text_part piece;
};

/* A failing read costs a page fault, so what cannot be an address is not tried. */
PYTHON_INLINE bool python_is_address(__u64 word)
{
	return word - (1ULL << 16) < 1ULL << 56 && !(word & 7);
}

PYTHON_INLINE __u64 python_field(const union python_object *object, __u8 offset)
{
	return object->words[offset / sizeof(__u64)];
}

PYTHON_INLINE __s32 python_int(const union python_object *object, __u8 offset)
{
	return object->ints[offset / sizeof(__s32)];
}

/* Or 0. */
PYTHON_STEP __u64 python_word_at(struct python_walk *walk, __u64 object, __u64 offset)
{
	return walk && python_is_address(object) &&
			       python_read(&walk->host, &walk->word, sizeof(__u64), object + offset)
		       ? walk->word
		       : 0;
}

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Adds `hashed` to the code's hash. */
PYTHON_STEP int python_hash(struct python_walk *walk)
{
	if (!walk)
		return 0;
	PYTHON_PLAIN_LOOP
	for (__u64 i = 0; i < PYTHON_HASHED_WORDS; i++)
		walk->code = python_mix(walk->code, walk->hashed[i]);
	return 0;
}

PYTHON_INLINE bool python_read_frame(struct python_walk *walk, __u64 frame)
{
	return python_is_address(frame) &&
	       python_read(&walk->host, &walk->frame_head, walk->layout.frame_head_bytes, frame);
}

PYTHON_INLINE __u8 python_frame_owner(const struct python_walk *walk)
{
	return walk->layout.frame_owner ? walk->frame_head.bytes[walk->layout.frame_owner] : 0;
}

PYTHON_INLINE __u64 python_frame_code(const struct python_walk *walk)
{
	return python_field(&walk->frame_head, walk->layout.frame_code) & ~PYTHON_TAG_BITS;
}

/* Whether the frame in `frame_head` has the layout's types. Notes the type of code objects. */
PYTHON_INLINE bool python_check_types(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	__u64 interpreter = python_field(&walk->head, PYTHON_STATE_INTERPRETER);
	__u64 type = python_word_at(walk, python_frame_code(walk), PYTHON_OBJECT_TYPE);
	__u64 size = python_word_at(walk, type, PYTHON_TYPE_SIZE);
	bool is_checked = size;

	if (size && size != layout->code_bytes)
		return false;
	if (layout->frame_object_bytes) {
		size = python_word_at(walk, python_field(&walk->frame_head, PYTHON_OBJECT_TYPE),
				      PYTHON_TYPE_SIZE);
		if (size && size != layout->frame_object_bytes)
			return false;
		is_checked &= size != 0;
	}
	if (layout->interpreter_runtime)
		is_checked &= python_is_address(
			python_word_at(walk, interpreter, layout->interpreter_runtime));

	__u64 key = python_mix(interpreter, (__u64)layout->minor << 56);

	if (is_checked)
		python_remember(&walk->host, key, type);
	walk->frames.code_type = is_checked ? type : python_recall(&walk->host, key);
	return walk->frames.code_type;
}

/* Whether `head` is a thread state of that layout, and has a frame. If so, the walk is set there.
 */
PYTHON_STEP int python_try_layout(struct python_walk *walk, __u64 row)
{
	if (!walk || row >= PYTHON_LAYOUTS ||
	    python_field(&walk->head, python_layouts[row].state_thread_id) != walk->thread_id)
		return false;

	const struct python_layout *layout = &walk->layout;

	walk->layout = python_layouts[row];
	walk->cframe = layout->state_cframe ? python_field(&walk->head, layout->state_cframe) : 0;
	walk->frame = layout->state_frame
			      ? python_field(&walk->head, layout->state_frame)
			      : python_word_at(walk, walk->cframe, layout->cframe_frame);
	if (!python_read_frame(walk, walk->frame) ||
	    (python_frame_owner(walk) >= PYTHON_OWNER_EVALUATOR &&
	     !python_read_frame(walk, python_field(&walk->frame_head, layout->frame_previous))))
		return false;
	return python_check_types(walk);
}

PYTHON_STEP int python_try_state(struct python_walk *walk, __u64 address)
{
	if (!walk || !python_is_address(address) ||
	    !python_read(&walk->host, &walk->head, PYTHON_STATE_BYTES, address))
		return false;
	for (__u64 row = 0; row < PYTHON_LAYOUTS; row++)
		if (python_try_layout(walk, row))
			return true;
	return false;
}

/* glibc puts a small number before each value, which needs no care. */
PYTHON_STEP int python_try_keys(struct python_walk *walk, __u64 address)
{
	if (!walk || !python_is_address(address) ||
	    !python_read(&walk->host, walk->keys, sizeof(walk->keys), address))
		return false;
	for (__u64 i = 0; i < PYTHON_KEY_WORDS; i++)
		if (walk->keys[i] && python_try_state(walk, walk->keys[i]))
			return true;
	return false;
}

/* Takes the thread's pthread_t under each C library, or 0. Returns whether it has Python frames. */
PYTHON_INLINE bool python_begin(struct python_walk *walk, __u64 in_glibc, __u64 in_musl)
{
	walk->number++;
	walk->frame_count = walk->frames.first = walk->frames.is_last = 0;
	walk->text = PYTHON_TEXTS;
	walk->thread_id = in_glibc;
	if (in_glibc && (python_try_keys(walk, in_glibc + GLIBC_KEYS) ||
			 python_try_keys(walk, python_word_at(walk, in_glibc, GLIBC_MORE_KEYS))))
		return true;
	walk->thread_id = in_musl;
	return python_try_keys(walk, python_word_at(walk, in_musl, MUSL_KEYS));
}

/*
 * Notes where one of the code's texts is, and adds it to the code's hash. A freed code object
 * leaves its address and those of its texts to the next one, so some of the content is hashed too.
 * Returns whether that could be read.
 */
PYTHON_STEP int python_find_text(struct python_walk *walk, __u64 text, __u64 object)
{
	if (!walk || text >= PYTHON_TEXTS)
		return false;

	struct python_text_place *place = &walk->places[text];
	__u64 data = PYTHON_BYTES_DATA, width = 1, most = MAX_PYTHON_LINES_BYTES;

	place->address = 0;
	__builtin_memset(walk->hashed, 0, sizeof(walk->hashed));
	if (!python_read(&walk->host, &walk->head, PYTHON_TEXT_HEAD_BYTES, object))
		return false;
	if (text != PYTHON_TEXT_LINES) {
		__u64 state = python_field(&walk->head, PYTHON_STR_STATE);

		if (!(state & PYTHON_STR_COMPACT))
			return true;
		data = state & PYTHON_STR_ASCII ? walk->layout.ascii_data
						: walk->layout.compact_data;
		width = PYTHON_STR_WIDTH(state);
		most = MAX_PYTHON_NAME_BYTES;
		walk->hashed[PYTHON_TAIL_WORDS] = python_field(&walk->head, PYTHON_OBJECT_HASH);
	}

	__u64 size = python_field(&walk->head, PYTHON_OBJECT_LENGTH) * width;
	__u64 tail =
		size < PYTHON_TAIL_WORDS * sizeof(__u64) ? size : PYTHON_TAIL_WORDS * sizeof(__u64);

	*place = (struct python_text_place){object + data, size < most ? size : most, width};
	walk->hashed[PYTHON_TAIL_WORDS + 1] = size;
	if (!python_read(&walk->host, walk->hashed, tail, object + data + size - tail))
		return false;
	python_hash(walk);
	return true;
}

/* Returns false if there is something else at the address. */
PYTHON_INLINE bool python_read_code(struct python_walk *walk, __u64 address,
				    struct python_seen_code *seen)
{
	if (!python_is_address(address))
		return false;

	const struct python_layout *layout = &walk->layout;
	const union python_object *code = &walk->code_head;

	*seen = (struct python_seen_code){.walk_number = walk->number, .address = address};
	if (!python_read(&walk->host, &walk->code_head, layout->code_bytes, address))
		return true;
	if (python_field(code, PYTHON_OBJECT_TYPE) != walk->frames.code_type)
		return false;

	__u64 name = python_field(code, layout->code_name);
	__u64 file = python_field(code, layout->code_file);
	__u64 lines = python_field(code, layout->code_lines);

	walk->piece.first_line = python_int(code, layout->code_first_line);
	walk->hashed[0] = name;
	walk->hashed[1] = file;
	walk->hashed[2] = lines;
	walk->hashed[3] = address;
	walk->hashed[4] = walk->piece.first_line;
	walk->hashed[5] = layout->minor;
	walk->code = 0;
	python_hash(walk);
	seen->shape = walk->code | 1;
	seen->first_traceable =
		(__u32)python_int(code, layout->code_first_traceable) * PYTHON_INSTRUCTION_BYTES;
	if (!python_find_text(walk, PYTHON_TEXT_NAME, name) ||
	    !python_find_text(walk, PYTHON_TEXT_FILE, file) ||
	    !python_find_text(walk, PYTHON_TEXT_LINES, lines))
		return true;
	seen->code = walk->code;
	walk->text = python_is_sent(&walk->host, walk->code) ? PYTHON_TEXTS : 0;
	walk->text_offset = 0;
	return true;
}

/* A text in a page that is not resident stays incomplete until it is next sent. */
PYTHON_STEP int python_send_text(struct python_walk *walk)
{
	__u64 text = walk ? walk->text : PYTHON_TEXTS;

	if (text >= PYTHON_TEXTS)
		return false;

	const struct python_text_place *place = &walk->places[text];
	struct python_text_part *piece = &walk->piece;
	__u64 size = place->size - walk->text_offset;

	size = size < PYTHON_TEXT_PER_PART ? size : PYTHON_TEXT_PER_PART;
	piece->code = walk->code;
	piece->text = text;
	piece->width = place->width;
	piece->offset = walk->text_offset;
	piece->total_bytes = place->size;
	if (place->address &&
	    python_read(&walk->host, piece->bytes, size, place->address + piece->offset)) {
		if (!python_send(&walk->host, STACK_PART_PYTHON_TEXT, piece,
				 __builtin_offsetof(struct python_text_part, bytes) + size))
			return false;
		walk->text_offset += size;
		if (walk->text_offset < place->size)
			return true;
	}
	walk->text_offset = 0;
	if (++walk->text == PYTHON_TEXTS)
		python_note_sent(&walk->host, walk->code);
	return true;
}

PYTHON_STEP int python_send_frames(struct python_walk *walk)
{
	__u64 count = walk ? walk->frame_count : 0;

	if (!count || count > PYTHON_FRAMES_PER_PART)
		return false;
	walk->frames.minor = walk->layout.minor;

	bool is_sent = python_send(&walk->host, STACK_PART_PYTHON_FRAMES, &walk->frames,
				   __builtin_offsetof(struct python_frames_part, frames) +
					   count * sizeof(struct python_frame));

	walk->frames.first += walk->frame_count;
	walk->frame_count = 0;
	return is_sent;
}

/* Adds the frame in `frame_head`, unless CPython would leave it out as not yet begun. */
PYTHON_INLINE bool python_add_frame(struct python_walk *walk)
{
	__u64 address = python_frame_code(walk);
	struct python_seen_code *seen =
		&walk->seen[python_mix(0, address) >> (64 - PYTHON_SEEN_BITS)];

	if ((seen->walk_number != walk->number || seen->address != address) &&
	    !python_read_code(walk, address, seen))
		return false;

	const struct python_layout *layout = &walk->layout;
	__s64 instruction = python_field(&walk->frame_head, layout->frame_instruction);

	if (layout->instruction_unit) {
		instruction = (__s64)(__s32)instruction * layout->instruction_unit;
	} else {
		instruction -= address + layout->code_bytes;
		if (instruction < seen->first_traceable &&
		    python_frame_owner(walk) != PYTHON_OWNER_GENERATOR)
			return true;
	}
	if (walk->frame_count == PYTHON_FRAMES_PER_PART && !python_send_frames(walk))
		return false;

	__u64 count = walk->frame_count;

	if (count >= PYTHON_FRAMES_PER_PART)
		return false;
	walk->frames.frames[count] =
		(struct python_frame){seen->code, address, 0, seen->shape, instruction};
	walk->frame_count = count + 1;
	return true;
}

/* If the frame in `frame_head` is its evaluator's outermost, where that is on the C stack; or 0. */
PYTHON_INLINE __u64 python_take_entry(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	__u64 cframe = walk->cframe;

	if (python_frame_owner(walk) >= PYTHON_OWNER_EVALUATOR)
		return walk->frame;
	if (!layout->frame_object_bytes &&
	    !(layout->frame_is_entry && walk->frame_head.bytes[layout->frame_is_entry]))
		return 0;
	walk->cframe = python_word_at(walk, cframe, layout->cframe_previous);
	return cframe ?: PYTHON_ENTRY_UNKNOWN;
}

/* Returns whether there is more to do. Otherwise python_send_frames ends the walk. */
PYTHON_STEP int python_step(struct python_walk *walk)
{
	if (!walk)
		return false;
	if (walk->text < PYTHON_TEXTS)
		return python_send_text(walk);
	walk->frames.is_last = !walk->frame;
	if (!python_read_frame(walk, walk->frame) ||
	    (python_frame_owner(walk) < PYTHON_OWNER_EVALUATOR && !python_add_frame(walk)))
		return false;

	__u64 entry = python_take_entry(walk), last = walk->frame_count - 1ULL;

	if (last < PYTHON_FRAMES_PER_PART && !walk->frames.frames[last].entry)
		walk->frames.frames[last].entry = entry;
	walk->frame = python_field(&walk->frame_head, walk->layout.frame_previous);
	return true;
}
