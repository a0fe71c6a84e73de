from cubetools.commands.main import main

main()
