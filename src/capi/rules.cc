#include "carbonlake/rules.h"

#include "capi/table.h"
#include "core/base/error.h"
#include "core/table/rules/rule_parser.h"

using namespace carbonlake;
using capi::Guard;

struct cl_rule_test {
  rules::Term condition;
};

namespace {

// Indexed by cl_rule_kind.
constexpr std::string_view kRuleNouns[] = {"constraint", "the invariant of column",
                                           "generated column"};
constexpr std::string_view kRuleFeatures[] = {"checkConstraints", "invariants", "generatedColumns"};

rules::Term ParseRule(const Schema& schema, const cl_rule& rule) {
  try {
    return rule.kind == CL_RULE_GENERATED
               ? rules::ParseGeneration(rule.expression, schema, rule.field)
               : rules::ParseCondition(rule.expression, schema);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot write to Delta table: writer feature \"", kRuleFeatures[rule.kind],
                    "\" is not supported for ", kRuleNouns[rule.kind], " \"", rule.name, '"'),
                Cat(error.message(), " The expression is: ", rule.expression),
                "Add the rows with an engine that evaluates Spark SQL.");
  }
}

std::map<std::string, std::string> ConstraintsOf(const delta::Metadata& metadata) {
  auto constraints = metadata.configuration;
  std::erase_if(constraints,
                [](const auto& entry) { return !entry.first.starts_with("delta.constraints."); });
  return constraints;
}

}  // namespace

cl_status cl_rule_test_create(const cl_schema* schema, const cl_rule* rule, cl_rule_test** out) {
  return Guard([&] { *out = new cl_rule_test{ParseRule(capi::ImportSchema(*schema), *rule)}; });
}

void cl_rule_test_free(cl_rule_test* test) { delete test; }

cl_status cl_rule_test_row(const cl_rule_test* test, const cl_value* row, bool* holds) {
  return Guard([&] {
    const rules::Scalar result = test->condition.compute(reinterpret_cast<const Cell*>(row));
    *holds = !result.is_null && result.exact != 0;
  });
}

cl_status cl_snapshot_same_rules(const cl_snapshot* a, const cl_snapshot* b, bool* out) {
  return Guard([&] {
    const delta::Metadata& left = capi::AsDelta(a)->state().definition->metadata;
    const delta::Metadata& right = capi::AsDelta(b)->state().definition->metadata;
    *out = left.id == right.id && left.schema_json == right.schema_json &&
           left.partition_columns == right.partition_columns &&
           ConstraintsOf(left) == ConstraintsOf(right);
  });
}
