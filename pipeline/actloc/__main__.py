from actloc.cli import main

main()
