// This file exports a variable. Its function's static is a constant, which is allowed.
int ping(void);

int shared;

int pong(void) {
  static int (*const next[])(void) = {ping};
  return next[shared]();
}
