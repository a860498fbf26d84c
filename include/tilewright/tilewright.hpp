// The whole public interface.
#pragma once

#include "tilewright/copy.hpp"
#include "tilewright/device.hpp"
#include "tilewright/distribution.hpp"
#include "tilewright/error.hpp"
#include "tilewright/gemm.hpp"
#include "tilewright/kernel.hpp"
#include "tilewright/layout.hpp"
#include "tilewright/map.hpp"
#include "tilewright/operand.hpp"
#include "tilewright/prints.hpp"
#include "tilewright/reduce.hpp"
#include "tilewright/rows.hpp"
#include "tilewright/tensor.hpp"
#include "tilewright/timing.hpp"
#include "tilewright/tuning.hpp"
#include "tilewright/warnings.hpp"
