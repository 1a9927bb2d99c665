/* What each type in a row of a table stands for: as a C member, and in a struct schema_key. */
#pragma once

#include "model/schema/schema.h"

#define SCHEMA_MEMBER_TEXT char *
#define SCHEMA_MEMBER_LINE char *
#define SCHEMA_MEMBER_TOKEN char *
#define SCHEMA_MEMBER_NUMBER double
#define SCHEMA_MEMBER_COUNT double
#define SCHEMA_MEMBER_SHARE double
#define SCHEMA_MEMBER_POSITIVE double
#define SCHEMA_MEMBER_POSITIVE_COUNT double
#define SCHEMA_MEMBER_PERCENT double
#define SCHEMA_MEMBER_SIZE double
#define SCHEMA_MEMBER_DURATION double
#define SCHEMA_MEMBER_INTERVAL double
#define SCHEMA_MEMBER_FLAG struct flag
#define SCHEMA_MEMBER_IGNORED char
#define SCHEMA_MEMBER_WORDS text_list
#define SCHEMA_MEMBER_CHOICE(tag) enum tag
#define SCHEMA_MEMBER_SHARES(tag) __typeof__(double[COUNT_OF(tag##_names)])
#define SCHEMA_MEMBER_SECTION(tag) struct tag
#define SCHEMA_MEMBER_ROWS(tag) struct tag##_list
#define SCHEMA_MEMBER_MAP(tag) struct tag##_list
#define SCHEMA_MEMBER_TEXTS(item) text_list
#define SCHEMA_MEMBER_NUMBERS(item) number_list
#define SCHEMA_MEMBER_CHOICES(tag) ARRAY(SCHEMA_MEMBER_CHOICE(tag))

#define SCHEMA_NAMES(tag) .names = tag##_names, .name_count = COUNT_OF(tag##_names)
#define SCHEMA_KEY_TEXT .type = SCHEMA_TEXT
#define SCHEMA_KEY_LINE .type = SCHEMA_LINE
#define SCHEMA_KEY_TOKEN .type = SCHEMA_TOKEN
#define SCHEMA_KEY_NUMBER .type = SCHEMA_NUMBER
#define SCHEMA_KEY_COUNT .type = SCHEMA_COUNT
#define SCHEMA_KEY_SHARE .type = SCHEMA_SHARE
#define SCHEMA_KEY_POSITIVE .type = SCHEMA_POSITIVE
#define SCHEMA_KEY_POSITIVE_COUNT .type = SCHEMA_POSITIVE_COUNT
#define SCHEMA_KEY_PERCENT .type = SCHEMA_PERCENT
#define SCHEMA_KEY_SIZE .type = SCHEMA_SIZE
#define SCHEMA_KEY_DURATION .type = SCHEMA_DURATION
#define SCHEMA_KEY_INTERVAL .type = SCHEMA_INTERVAL
#define SCHEMA_KEY_FLAG .type = SCHEMA_FLAG
#define SCHEMA_KEY_IGNORED .type = SCHEMA_IGNORED
#define SCHEMA_KEY_WORDS .type = SCHEMA_TEXT, .shape = SCHEMA_WORDS
#define SCHEMA_KEY_CHOICE(tag) .type = SCHEMA_CHOICE, SCHEMA_NAMES(tag)
#define SCHEMA_KEY_SHARES(tag) .type = SCHEMA_SHARES, SCHEMA_NAMES(tag)
#define SCHEMA_KEY_SECTION(tag) .type = SCHEMA_SECTION, .section = tag##_schema
#define SCHEMA_KEY_ROWS(tag) SCHEMA_KEY_SECTION(tag), .shape = SCHEMA_LIST
#define SCHEMA_KEY_MAP(tag) SCHEMA_KEY_SECTION(tag), .shape = SCHEMA_MAP
#define SCHEMA_KEY_TEXTS(item) .type = SCHEMA_##item, .shape = SCHEMA_LIST
#define SCHEMA_KEY_NUMBERS(item) .type = SCHEMA_##item, .shape = SCHEMA_LIST
#define SCHEMA_KEY_CHOICES(tag) SCHEMA_KEY_CHOICE(tag), .shape = SCHEMA_LIST
