#include "core/delta/write_rules.h"

#include "core/base/error.h"
#include "core/delta/features.h"

namespace carbonlake::delta {
namespace {

constexpr std::string_view kConstraintPrefix = "delta.constraints.";

[[noreturn]] void RefuseUse(std::string_view table_key, std::string_view column,
                            std::string_view feature) {
  throw Error(ErrorCode::kUnsupported,
              Cat("cannot write to Delta table \"", table_key, "\": column \"", column,
                  "\" uses writer feature \"", feature, "\", which is not supported"));
}

// Walks a schema's JSON, since a Field keeps none of this.
class RuleFinder {
 public:
  RuleFinder(const Protocol& protocol, std::string_view table_key, std::vector<Rule>* rules)
      : protocol_(protocol), table_key_(table_key), rules_(*rules) {}

  void VisitField(const Json& json, const std::string& prefix, int field) {
    const std::string name = Cat(prefix, json["name"].text);
    for (const Json& entry : json["metadata"].children) VisitMetadata(entry, name, field);
    VisitType(json["type"], name, field);
  }

 private:
  void VisitMetadata(const Json& entry, const std::string& column, int field) {
    const auto is = [&](std::string_view start, std::string_view feature) {
      return entry.key.starts_with(start) && HasFeature(protocol_, feature);
    };
    if (is("delta.invariants", "invariants")) {
      rules_.push_back({Rule::Kind::kInvariant, column, field, InvariantText(entry, column)});
    } else if (is("delta.generationExpression", "generatedColumns")) {
      rules_.push_back({Rule::Kind::kGenerated, column, field, std::string(entry.text)});
    } else if (is("delta.identity.", "identityColumns")) {
      RefuseUse(table_key_, column, "identityColumns");
    } else if (is("CURRENT_DEFAULT", "allowColumnDefaults")) {
      RefuseUse(table_key_, column, "allowColumnDefaults");
    }
  }

  void VisitType(const Json& type, const std::string& column, int field) {
    if (type.text == "variant") RefuseUse(table_key_, column, "variantType");
    if (type.text == "void") {
      throw Error(ErrorCode::kUnsupported, Cat("cannot write to Delta table \"", table_key_,
                                               "\": column \"", column, "\" has type void"));
    }
    for (const Json& child : type["fields"].children) VisitField(child, column + '.', field);
    for (const std::string_view part : {"elementType", "keyType", "valueType", "sqlType"}) {
      if (!type[part].null()) VisitType(type[part], column, field);
    }
  }

  // The expression lies in JSON that is itself a string.
  std::string InvariantText(const Json& entry, const std::string& column) const {
    try {
      JsonParser parser;
      return std::string(parser.Parse(entry.text)["expression"].String("expression"));
    } catch (const Error& error) {
      throw Error(ErrorCode::kCorrupt,
                  Cat("cannot read the invariant of column \"", column, "\" of Delta table \"",
                      table_key_, "\": ", error.message()));
    }
  }

  const Protocol& protocol_;
  const std::string_view table_key_;
  std::vector<Rule>& rules_;
};

void CheckRemovable(const TableDefinition& table, std::string_view table_key) {
  if (table.metadata.PropertyIs("delta.appendOnly", "true")) {
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot remove rows from append-only Delta table \"", table_key, '"'),
                "The table uses writer feature \"appendOnly\".");
  }
  // Readers of the feed take an append's rows from its data files, so that needs nothing more.
  if (HasFeature(table.protocol, "changeDataFeed") &&
      table.metadata.PropertyIs("delta.enableChangeDataFeed", "true")) {
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot remove rows from Delta table \"", table_key,
                    "\": writer feature \"changeDataFeed\" is supported only for appends"));
  }
}

}  // namespace

std::vector<Rule> CheckWritable(const TableDefinition& table, bool removes_rows,
                                std::string_view table_key) {
  CheckWritable(table.protocol, table_key);
  if (removes_rows) CheckRemovable(table, table_key);
  std::vector<Rule> rules;
  for (const auto& [name, value] : table.metadata.configuration) {
    if (name.starts_with(kConstraintPrefix)) {
      rules.push_back({Rule::Kind::kCheck, name.substr(kConstraintPrefix.size()), -1, value});
    }
  }
  RuleFinder finder(table.protocol, table_key, &rules);
  JsonParser parser;
  int field = 0;
  for (const Json& json : parser.Parse(table.metadata.schema_json)["fields"].children) {
    finder.VisitField(json, "", field++);
  }
  return rules;
}

}  // namespace carbonlake::delta
