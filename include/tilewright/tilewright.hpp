// The whole public interface.
#pragma once

#include "tilewright/device.hpp"
#include "tilewright/distribution.hpp"
#include "tilewright/error.hpp"
#include "tilewright/gemm.hpp"
#include "tilewright/kernel.hpp"
#include "tilewright/operand.hpp"
#include "tilewright/prints.hpp"
#include "tilewright/rows.hpp"
#include "tilewright/tensor.hpp"
#include "tilewright/timing.hpp"
#include "tilewright/warnings.hpp"
