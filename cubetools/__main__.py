from cubetools.cli.main import main

main()
