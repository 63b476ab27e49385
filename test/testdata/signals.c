// Prints the number of each signal that it gets, until its input ends.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void print(int s) {
  char line[] = {(char)('0' + s / 10), (char)('0' + s % 10), '\n'};
  if (write(STDOUT_FILENO, line, sizeof line) < 0)
    _exit(1);
}

int main(void) {
  const int caught[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGUSR1, SIGUSR2,
                        SIGTERM, SIGWINCH, SIGPROF, 34,      40};
  for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
    signal(caught[i], print);
  print(0);
  while (getchar() != EOF)
    ;
}
