/* Lets `evtrace record` refuse a bad flag before it runs the program. Good flags get the list of all flags.
 */
#include "evtrace.h"

int main(int argc, char **argv)
{
    return evt_start(&argc, argv);
}
