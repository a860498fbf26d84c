#include "profile/report/table.hpp"

#include <algorithm>

#include "support/report.hpp"

namespace tw::profile {
namespace {

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(printable(text), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (const char character : text) {
    if (character == '|') shown += '\\';
    shown += static_cast<unsigned char>(character) < ' ' || character == '\x7F' ? ' ' : character;
  }
  return shown;
}

std::pair<double, std::string> flops_unit_of(const Report& report) {
  return report.device.starts_with("cuda") ? std::pair(1e12, "TFLOP/s") : std::pair(1e9, "GFLOP/s");
}

Table::Table(const Report& report, std::span<const Row> preview)
    : report_(report),
      has_labels_(std::ranges::any_of(preview, [](const Row& row) { return !row.label.empty(); })),
      has_flops_(std::ranges::any_of(preview, [](const Row& row) { return row.flops > 0; })),
      flops_unit_(flops_unit_of(report).first) {
  for (const std::string& name : report.shown_columns) {
    const auto is_number = [&](const Row& row) { return parse_number<double>(row.arguments.text(name)).has_value(); };
    columns_.push_back({name, std::ranges::all_of(preview, is_number)});
  }
  if (has_labels_) columns_.push_back({"Kernel"});
  columns_.insert(columns_.end(), {{"Result", false, 9}, {"Time, us", true}});
  if (has_flops_) columns_.push_back({flops_unit_of(report).second, true});
  columns_.insert(columns_.end(), {{"GB/s", true, 7}, {"Roofline", true}});
  if (!report.peer.empty()) columns_.insert(columns_.end(), {{title_of(report.peer) + ", us", true}, {"Ratio", true}});

  for (Column& column : columns_) column.width = std::max(column.width, width_of(column.heading));
  for (const Row& row : preview) {
    const std::vector<std::string> texts = cells({&row, 1});
    for (std::size_t index = 0; index < texts.size(); ++index) {
      columns_[index].width = std::max(columns_[index].width, width_of(texts[index]));
    }
  }
}

std::vector<std::string> Table::cells(std::span<const Row> rows) const {
  const Row& ours = rows.front();
  std::vector<std::string> texts;
  for (const std::string& name : report_.shown_columns) texts.push_back(ours.arguments.text(name));
  if (has_labels_) texts.push_back(ours.label);
  texts.insert(texts.end(), {ours.disposition, figure(ours.seconds * 1e6)});
  if (has_flops_) texts.push_back(figure(ours.per_second(ours.flops) / flops_unit_));
  texts.push_back(figure(ours.per_second(ours.bytes) / 1e9));
  texts.push_back(ours.roofline > 0 ? fmt::format("{:.0f}%", 100 * ours.roofline) : "");
  if (report_.peer.empty()) return texts;
  const Row& peer = rows.back();
  texts.push_back(peer.is_wrong() && rows.size() > 1 ? peer.disposition
                                                     : figure(rows.size() > 1 ? peer.seconds * 1e6 : 0));
  texts.push_back(ours.ratio > 0 ? fmt::format("{:.2f}", ours.ratio) : "");
  return texts;
}

std::string Table::line_of(const std::vector<std::string>& cells) const {
  std::string line = "|";
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const Column& column = columns_[index];
    const std::string padding(column.width - std::min(column.width, width_of(cells[index])), ' ');
    line +=
        fmt::format(" {} |", column.is_numeric ? padding + printable(cells[index]) : printable(cells[index]) + padding);
  }
  return line + '\n';
}

std::string Table::heading() const {
  std::vector<std::string> headings;
  std::string rule = "|";
  for (const Column& column : columns_) {
    headings.push_back(column.heading);
    rule += std::string(column.width + 1, '-') + (column.is_numeric ? ":|" : "-|");
  }
  return line_of(headings) + rule + '\n';
}

}  // namespace tw::profile
