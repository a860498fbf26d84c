/* Calls add.tc as `tilewright compile --emit aot` exports it for the CPU. docs/embedding.md has the commands. */
#include <stdio.h>

#include "add.h"

int main(void) {
  float x[5] = {1, 2, 3, 4, 5}, z[5];
  const int n = 5, block = 256;
  if (add_launch(NULL, (n + block - 1) / block, 1, 1, z, x, x, n, block) != TW_AOT_OK) return 1;
  printf("%g %g %g %g %g\n", z[0], z[1], z[2], z[3], z[4]);

  if (add_launch(NULL, 1, 1, 1, z, x, x, n, 512) == TW_AOT_REFUSED) puts(add_error());
  return 0;
}
