#include "core/delta/json.h"

#include <simdjson.h>

#include <cerrno>
#include <charconv>
#include <new>
#include <span>

#include "core/base/error.h"
#include "core/base/json_writer.h"

namespace carbonlake::delta {
namespace {

namespace ondemand = simdjson::ondemand;

// simdjson sets itself up on first use, and ends the process if it then lacks memory.
const bool kSimdjsonIsReady = !simdjson::get_active_implementation()->name().empty();

// A level of a schema takes up to three.
constexpr int kMaxDepth = 320;

// A value takes far more room in the tree than in the text.
constexpr size_t kMaxValues = size_t{1} << 21;

// The parser takes several times the size of its text.
constexpr size_t kMaxJsonBytes = size_t{64} << 20;

[[noreturn]] void ExceedJsonLimit(size_t limit, std::string_view what) {
  throw Error(ErrorCode::kLimitExceeded, Cat("more than ", limit, ' ', what));
}

[[noreturn]] void BadMember(std::string_view name, std::string_view expected) {
  throw Error(ErrorCode::kCorrupt, Cat('"', name, "\" is missing or is not ", expected));
}

void Check(simdjson::error_code error) {
  if (error == simdjson::SUCCESS) return;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  throw Error(ErrorCode::kCorrupt,
              error == simdjson::UTF8_ERROR ? "invalid UTF-8" : "invalid JSON");
}

template <typename T>
T Take(simdjson::simdjson_result<T>&& result) {
  T value;
  Check(std::move(result).get(value));
  return value;
}

std::string_view Token(ondemand::value& value) {
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
}

// Leaves `out` null for an array or an object.
void ReadScalar(ondemand::value& value, ondemand::json_type type, Json* out) {
  if (type == ondemand::json_type::string) {
    out->kind = Json::Kind::kString;
    out->text = Take(value.get_string());
  } else if (type == ondemand::json_type::number || type == ondemand::json_type::boolean) {
    out->kind = type == ondemand::json_type::number ? Json::Kind::kNumber : Json::Kind::kBool;
    out->text = Token(value);
  }
}

// Calls visit(key, value) until it returns false.
template <typename Visit>
void ForEachMember(ondemand::object object, Visit&& visit) {
  for (auto member : object) {
    const std::string_view key = Take(member.unescaped_key());
    ondemand::value value = Take(member.value());
    if (!visit(key, value)) return;
  }
}

Json* AddChild(Json* parent, std::string_view key, size_t* num_values) {
  if (++*num_values > kMaxValues) ExceedJsonLimit(kMaxValues, "JSON values");
  return &parent->children.emplace_back(Json{.key = key});
}

void ReadTree(ondemand::value& value, int depth, size_t* num_values, Json* out) {
  if (depth > kMaxDepth) ExceedJsonLimit(kMaxDepth, "levels of JSON nesting");
  const ondemand::json_type type = Take(value.type());
  if (type == ondemand::json_type::object) {
    out->kind = Json::Kind::kObject;
    ForEachMember(Take(value.get_object()), [&](std::string_view key, ondemand::value& member) {
      ReadTree(member, depth + 1, num_values, AddChild(out, key, num_values));
      return true;
    });
  } else if (type == ondemand::json_type::array) {
    out->kind = Json::Kind::kArray;
    for (auto element : Take(value.get_array())) {
      ondemand::value item = Take(simdjson::simdjson_result<ondemand::value>(element));
      ReadTree(item, depth + 1, num_values, AddChild(out, "", num_values));
    }
  } else {
    ReadScalar(value, type, out);
    if (out->null() && Token(value) != "null") Check(simdjson::N_ATOM_ERROR);
  }
}

void ReadAlong(ondemand::value& value, std::span<const std::string> path, bool top, Json* out) {
  const ondemand::json_type type = Take(value.type());
  if (type != ondemand::json_type::object) {
    if (top || path.empty()) ReadScalar(value, type, out);
  } else if (!path.empty()) {
    ForEachMember(Take(value.get_object()), [&](std::string_view key, ondemand::value& member) {
      if (key != path[0]) return true;
      ReadAlong(member, path.subspan(1), /*top=*/false, out);
      return false;
    });
  }
}

void WriteTree(const Json& value, JsonWriter& json) {
  if (value.kind == Json::Kind::kObject) {
    json.BeginObject();
    for (const Json& member : value.children) WriteTree(member, json.Key(member.key));
    json.EndObject();
  } else if (value.kind == Json::Kind::kArray) {
    json.BeginArray();
    for (const Json& element : value.children) WriteTree(element, json);
    json.EndArray();
  } else if (value.kind == Json::Kind::kString) {
    json.String(value.text);
  } else {
    json.Raw(value.null() ? "null" : value.text);
  }
}

}  // namespace

std::string Json::ToText() const {
  std::string out;
  JsonWriter json(&out);
  WriteTree(*this, json);
  return out;
}

const Json& Json::operator[](std::string_view name) const {
  static const Json& absent = *new Json;
  for (const Json& child : children) {
    if (child.key == name) return child;
  }
  return absent;
}

std::string_view Json::String(std::string_view name) const {
  const Json& member = (*this)[name];
  if (member.kind != Kind::kString) BadMember(name, "a string");
  return member.text;
}

int64_t Json::Int(std::string_view name) const { return (*this)[name].ToInt(name); }

int64_t Json::ToInt(std::string_view name) const {
  int64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) {
    BadMember(name, "an integer");
  }
  return number;
}

std::vector<std::string> Json::Strings(std::string_view name) const {
  const Json& member = (*this)[name];
  if (!member.null() && member.kind != Kind::kArray) BadMember(name, "an array");
  std::vector<std::string> strings;
  for (const Json& element : member.children) {
    if (element.kind != Kind::kString) BadMember(name, "an array of strings");
    strings.emplace_back(element.text);
  }
  return strings;
}

struct JsonParser::State {
  ondemand::parser parser;
  std::string padded;
  size_t num_values = 0;
  Json root{.kind = Json::Kind::kObject};

  // simdjson 3.0 does not check one of its allocations, so only errno tells of that failure.
  void MakeRoom(size_t size_bytes) {
    if (size_bytes < parser.capacity()) return;
    errno = 0;
    if (parser.allocate(size_bytes + 1) == simdjson::SUCCESS && errno != ENOMEM) return;
    parser = ondemand::parser();
    throw std::bad_alloc();
  }

  template <typename Read>
  const Json& ParseMembers(std::string_view text, Read&& read) {
    if (text.size() > kMaxJsonBytes) ExceedJsonLimit(kMaxJsonBytes, "bytes of JSON");
    padded.assign(text);
    padded.append(simdjson::SIMDJSON_PADDING, ' ');
    MakeRoom(text.size());
    ondemand::document document;
    Check(parser.iterate(padded.data(), text.size(), padded.size()).get(document));
    root.children.clear();
    num_values = 0;
    ForEachMember(Take(document.get_object()), [&](std::string_view key, ondemand::value& value) {
      read(value, AddChild(&root, key, &num_values));
      return true;
    });
    // There is a location only while there are tokens left.
    if (document.current_location().error() == simdjson::SUCCESS) Check(simdjson::TAPE_ERROR);
    return root;
  }
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

const Json& JsonParser::Parse(std::string_view text) {
  return state_->ParseMembers(text, [&](ondemand::value& value, Json* out) {
    ReadTree(value, 1, &state_->num_values, out);
  });
}

const Json& JsonParser::ParseAlong(std::string_view text, const std::vector<std::string>& path) {
  return state_->ParseMembers(
      text, [&](ondemand::value& value, Json* out) { ReadAlong(value, path, /*top=*/true, out); });
}

}  // namespace carbonlake::delta
