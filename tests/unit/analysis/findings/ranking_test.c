#include "analysis/findings/ranking.h"

#include "base/text.h"
#include "report/redact.h"
#include "unit.h"

#define RUN_S 100

struct raised {
	const char *id;
	double cost_s;
};

static const struct finding_rule cause = {"cause", .explains = NAME_LIST("symptom", "rival")},
				 rival = {"rival", .explains = NAME_LIST("cause")},
				 hint = {"hint", .is_hint = true},
				 killed = {"killed", .is_failure = true},
				 stuck = {"stuck", .is_failure = true, .is_standstill = true};

static char *ranked(const struct raised *raised)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	const struct finding_rule *const rules[] = {&cause, &rival, &hint, &killed, &stuck, NULL};
	char *ids = alloc_string("");

	for (; raised->id; raised++) {
		AUTO_FINDING struct fingerprint_finding finding = finding_new(raised->id);

		finding.cost_s = raised->cost_s;
		finding_insert(&fingerprint->findings, &finding);
	}
	findings_rank(NULL, &fingerprint->findings, rules, RUN_S);
	array_each (finding, &fingerprint->findings) {
		AUTO_FREE char *before = ids;

		ids = alloc_printf("%s%s%s", before, *before ? " " : "", finding->id);
	}
	return ids;
}

#define RANKED(...) ranked((struct raised[]){__VA_ARGS__, {NULL, 0}})

TEST(a_failure_leads_and_a_hint_ends)
{
	assert_made(
		RANKED({"killed", NAN}, {"hint", NAN}, {"small", 6}, {"cause", NAN}, {"large", 60}),
		"killed large cause small hint");
}

TEST(a_cause_hides_only_a_symptom_that_it_can_account_for)
{
	assert_made(RANKED({"symptom", 50}, {"cause", 30}), "cause");
	assert_made(RANKED({"symptom", 50}, {"cause", NAN}), "cause");
	assert_made(RANKED({"symptom", 50}, {"cause", 6}), "symptom cause");
	assert_made(RANKED({"cause", 30}, {"rival", 40}), "rival");
}

TEST(a_standstill_leaves_only_failures_and_hazards)
{
	assert_made(
		RANKED({"large", 90}, {"overlapping-access", 0}, {"stuck", NAN}, {"killed", NAN}),
		"stuck killed overlapping-access");
}

TEST(names_are_printable_and_redacted_where_they_stand)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	AUTO_FINDING struct fingerprint_finding finding = finding_new("cause");
	CLEANUP(redactor_free) struct redactor redactor = {0};
	AUTO_FREE char *function = finding_name(&finding, NAMED_FUNCTION, "time(int)"),
		       *command = finding_name(&finding, NAMED_COMMAND, "/bin/é --key \1\33");

	finding.summary = alloc_printf("%s lost time in %s.", command, function);
	finding.advice = alloc_printf("Fix %s.", function);
	finding_insert(&fingerprint->findings, &finding);
	assert_string_equal(fingerprint->findings.items->summary,
			    "/bin/é --key \\x01\\x1b lost time in time.");
	redact_fingerprint(&redactor, fingerprint);
	assert_string_equal(fingerprint->findings.items->summary,
			    "program 1 lost time in function 1.");
	assert_string_equal(fingerprint->findings.items->advice, "Fix function 1.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failure_leads_and_a_hint_ends),
		cmocka_unit_test(a_cause_hides_only_a_symptom_that_it_can_account_for),
		cmocka_unit_test(a_standstill_leaves_only_failures_and_hazards),
		cmocka_unit_test(names_are_printable_and_redacted_where_they_stand),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
