// The methods of Python's strings, lists and dicts.
#include <algorithm>
#include <charconv>

#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

Object change_case(Call& call) {
  std::string text = call[0].text();
  for (char& c : text) {
    if ((c | 32) >= 'a' && (c | 32) <= 'z') c = static_cast<char>(call.detail != 0 ? c & ~32 : c | 32);
  }
  return call.evaluator.string(std::move(text));
}

Object strip(Call& call) {
  const std::string& text = call[0].text();
  const std::string_view unwanted = call.has(1) ? call.word(1) : " \t\r\n\v\f";
  const std::size_t first = text.find_first_not_of(unwanted);
  if (first == std::string::npos) return call.evaluator.string("");
  return call.evaluator.string(text.substr(first, text.find_last_not_of(unwanted) + 1 - first));
}

Object has_end(Call& call) {
  for (const Object& end : call[1].is_sequence() ? call[1].items() : Objects{call[1]}) {
    if (!end.is(Kind::String)) call.refuse(1, "a string or a tuple of strings");
    const std::string& text = call[0].text();
    if (call.detail == 0 ? text.starts_with(end.text()) : text.ends_with(end.text())) return Object::of_bool(true);
  }
  return Object::of_bool(false);
}

Object split(Call& call) {
  const std::string_view separator = call.word(1);
  if (separator.empty()) call.refuse(1, "a string that is not empty");
  std::string_view text = call[0].text();
  Objects parts;
  for (Integer left = call.has(2) ? call.integer(2) : -1; left != 0; --left) {
    const std::size_t at = text.find(separator);
    if (at == std::string_view::npos) break;
    parts.push_back(call.evaluator.string(std::string(text.substr(0, at))));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(call.evaluator.string(std::string(text)));
  return call.evaluator.list(std::move(parts));
}

Object join(Call& call) {
  std::string text;
  std::string_view before;
  for (const Object& item : iterate(call.evaluator, call[1])) {
    call.evaluator.spend(count(before));
    text.append(before).append(to_text(call.evaluator, item));
    before = call[0].text();
  }
  return call.evaluator.string(std::move(text));
}

/// Fields are `{}`, `{0}` or `{name}`, with no format of their own.
Object format(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Object named = evaluator.dict(call.keywords);
  std::string text;
  int next = 0;
  for (std::string_view rest = call[0].text(); !rest.empty(); evaluator.spend()) {
    if (rest[0] != '{' || rest.starts_with("{{")) {
      text += rest[0];
      rest.remove_prefix(rest.starts_with("{{") || rest.starts_with("}}") ? 2 : 1);
      continue;
    }
    const std::string_view field = rest.substr(1, rest.find('}') - 1);
    rest.remove_prefix(std::min(rest.size(), field.size() + 2));
    int position = field.empty() ? next++ : -1;
    std::from_chars(field.data(), field.data() + field.size(), position);
    const Object* value = position >= 0 && position < count(call.rest) ? &call.rest[position] : named.find(field);
    if (value == nullptr || field.find_first_of(":!.[") != std::string_view::npos)
      evaluator.fail("cannot fill the field '{{{}}}'", field);
    text += to_text(evaluator, *value);
  }
  return evaluator.string(std::move(text));
}

Object replace(Call& call) {
  Call parts = call;
  parts.arguments[2] = {};
  Call whole = call;
  whole.arguments = {call.evaluator.string(std::string(call.word(2))), split(parts)};
  return join(whole);
}

Object bit_length(Call& call) {
  int bits = 0;
  for (Integer value = call[0].integer; value != 0; value /= 2) ++bits;
  return Object::of_int(bits);
}

Objects& items_to_change(Call& call, Flavor flavor) {
  if (!call[0].is(Kind::List) || call[0].cell->flavor != flavor)
    call.refuse(0, flavor == Flavor::Set ? "a set" : "a list outside a kernel");
  call.evaluator.will_change(call[0]);
  return call[0].cell->items;
}

Object extend(Call& call) {
  const Objects more = call.detail != 0 ? iterate(call.evaluator, call[1]) : Objects{call[1]};
  Objects& items = items_to_change(call, Flavor::Plain);
  items.insert(items.end(), more.begin(), more.end());
  return {};
}

Object insert(Call& call) {
  const Integer given = call.integer(1);
  Objects& items = items_to_change(call, Flavor::Plain);
  items.insert(
      items.begin() + static_cast<int>(std::clamp<Integer>(given < 0 ? given + count(items) : given, 0, count(items))),
      call[2]);
  return {};
}

Object add(Call& call) {
  Objects& items = items_to_change(call, Flavor::Set);
  if (!index_of(call.evaluator, items, call[1])) items.push_back(call[1]);
  return {};
}

Object pop_item(Call& call) { return call.evaluator.remove_item(call[0], call.has(1) ? call[1] : Object::of_int(-1)); }

Object index(Call& call) {
  const std::optional<int> at = index_of(call.evaluator, call[0].items(), call[1]);
  if (!at) call.refuse(1, "one of the items");
  return Object::of_int(*at);
}

Object copy(Call& call) { return call.evaluator.make(call[0].kind, *call[0].cell); }

Object get(Call& call) {
  const std::optional<int> at = index_of(call.evaluator, call[0].keys(), call[1]);
  return at ? call[0].items()[*at] : call[2];
}

Object set_default(Call& call) {
  if (!index_of(call.evaluator, call[0].keys(), call[1])) call.evaluator.set_item(call[0], call[1], call[2]);
  return get(call);
}

Object pop_entry(Call& call) {
  const bool takes_default = !call.rest.empty() && !index_of(call.evaluator, call[0].keys(), call[1]);
  return takes_default ? call.rest[0] : call.evaluator.remove_item(call[0], call[1]);
}

Object view_of(Call& call, Objects items) {
  return call.evaluator.make(Kind::List, {.items = std::move(items), .flavor = Flavor::View});
}

Object entries(Call& call) {
  Objects pairs;
  for (int i = 0; i < count(call[0].items()); ++i) {
    pairs.push_back(call.evaluator.tuple({call[0].cell->keys[i], call[0].items()[i]}));
  }
  return view_of(call, std::move(pairs));
}

Object update(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Object first = call.has(1) ? fold(evaluator, Operator::Or, call[0], call[1]) : call[0];
  const Object both = fold(evaluator, Operator::Or, first, evaluator.dict(call.keywords));
  evaluator.will_change(call[0]);
  call[0].cell->keys = both.keys();
  call[0].cell->items = both.items();
  return {};
}

}  // namespace

void add_python_methods(Natives& table) {
  table.insert({
      {"str:lower", {"self", change_case, 0}},
      {"str:upper", {"self", change_case, 1}},
      {"str:strip", {"self, chars=", strip}},
      {"str:startswith", {"self, prefix", has_end, 0}},
      {"str:endswith", {"self, suffix", has_end, 1}},
      {"str:split", {"self, sep, maxsplit=", split}},
      {"str:join", {"self, items", join}},
      {"str:format", {"self, *values, **", format}},
      {"str:replace", {"self, old, new", replace}},
      {"int:bit_length", {"self", bit_length}},
      {"list:append", {"self, item", extend, 0, true}},
      {"list:insert", {"self, index, item", insert}},
      {"list:pop", {"self, index=", pop_item}},
      {"list:add", {"self, item", add}},
      {"list:extend", {"self, items", extend, 1}},
      {"list:index", {"self, item", index}},
      {"list:copy", {"self", copy}},
      {"dict:copy", {"self", copy}},
      {"dict:get", {"self, key, default=", get}},
      {"dict:keys", {"self", [](Call& call) { return view_of(call, call[0].keys()); }}},
      {"dict:setdefault", {"self, key, default=", set_default}},
      {"dict:pop", {"self, key, *default", pop_entry}},
      {"dict:values", {"self", [](Call& call) { return view_of(call, call[0].items()); }}},
      {"dict:items", {"self", entries}},
      {"dict:update", {"self, other=, **", update}},
  });
}

}  // namespace tw::triton
