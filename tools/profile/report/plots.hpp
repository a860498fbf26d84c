// The charts of a report. One of rows that were not timed has no series.
#pragma once

#include "profile/report/chart.hpp"
#include "profile/report/report.hpp"

namespace tw::profile {

Chart speed_chart(const Report& report);
Chart ratio_chart(const Report& report);
Chart roofline_chart(const Report& report);

}  // namespace tw::profile
