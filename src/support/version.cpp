#include "support/version.hpp"

const char* tw::release() { return TILEWRIGHT_VERSION; }
