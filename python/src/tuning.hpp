#pragma once

namespace tw::python {

/// Makes the tunings of this thread's context show their progress, and end on Ctrl-C.
void report_tunings();

}  // namespace tw::python
