// This file and pong.c call each other. This one also keeps state in a function's static.
int pong(void);

int ping(void) {
  static int calls;
  return calls++ ? 0 : pong();
}
