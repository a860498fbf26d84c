#include <nlohmann/json.hpp>

#include "profile/report/formats.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Integers are numbers there, and what is not set is left out.
Json object_of(const Assignments& values) {
  Json object = Json::object();
  for (const auto& [name, text] : values) {
    const auto integer = parse_number<std::int64_t>(text);
    if (!text.empty()) object[name] = integer && std::to_string(*integer) == text ? Json(*integer) : Json(text);
  }
  return object;
}

Assignments assignments_of(const Json& object) {
  Assignments values;
  for (const auto& [name, value] : object.items()) {
    values.emplace_back(name, value.is_number() ? value.dump() : value.get<std::string>());
  }
  return values;
}

Row row_of(const Json& json) {
  Row row{json.at("problem"),     json.at("provider"), json.at("name"),     json.at("label"), {},
          json.at("disposition"), json.at("status"),   json.at("note"),     json.at("bytes"), json.at("flops"),
          json.at("seconds"),     json.at("ratio"),    json.at("roofline"), json.at("peak")};
  for (const auto& [name, value] : assignments_of(json.at("arguments"))) row.arguments.set(name, value);
  return row;
}

Report report_of(const Json& json) {
  Report report{json.at("operation"), json.at("device"),        json.at("command"),  assignments_of(json.at("tags")),
                json.at("columns"),   json.at("shown_columns"), json.at("settings"), json.at("peer")};
  report.libraries = json.value("libraries", report.libraries);
  report.roofs = {json.at("bytes_per_second").get<double>(), json.at("flops_per_second")};
  for (const Json& row : json.at("rows")) report.rows.push_back(row_of(row));
  return report;
}

}  // namespace

std::string json_start(const Report& report) {
  Json tags = Json::object();
  for (const auto& [name, text] : report.tags) tags[name] = text;
  std::string text = text_of({{"tilewright_profile", kVersion},
                              {"operation", report.operation},
                              {"device", report.device},
                              {"command", report.command},
                              {"tags", tags},
                              {"columns", report.columns},
                              {"shown_columns", report.shown_columns},
                              {"settings", report.settings},
                              {"peer", report.peer},
                              {"libraries", report.libraries}});
  text.pop_back();
  return text + R"(,"rows":[)";
}

std::string json_row(const Row& row) {
  return '\n' + text_of({{"problem", row.problem},
                         {"provider", row.provider},
                         {"name", row.name},
                         {"label", row.label},
                         {"arguments", object_of(row.arguments.values())},
                         {"disposition", row.disposition},
                         {"status", row.status},
                         {"note", row.note},
                         {"bytes", row.bytes},
                         {"flops", row.flops},
                         {"seconds", row.seconds},
                         {"ratio", row.ratio},
                         {"roofline", row.roofline},
                         {"peak", row.peak}});
}

std::string json_end(const Report& report) {
  const std::string roofs = text_of({{"bytes_per_second", report.roofs.bytes_per_second.value_or(0)},
                                     {"flops_per_second", report.roofs.flops_per_second}});
  return "\n]," + roofs.substr(1) + '\n';
}

Report read_json(const std::string& path) {
  const std::optional<std::string> text = read_file(path);
  if (!text) refuse("cannot read {}: {}", path, last_system_error());
  // Copying a value recurses, so its depth is bounded as it is read.
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < 8; };
  try {
    const Json json = Json::parse(*text, is_shallow);
    if (const int version = json.at("tilewright_profile"); version != kVersion) {
      refuse("{} has version {} of the format, and this tool reads {}", path, version, kVersion);
    }
    return report_of(json);
  } catch (const Json::exception& error) {
    refuse("{} is no report of --json: {}", path, error.what());
  }
}

}  // namespace tw::profile
