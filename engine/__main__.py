from parevo.cli.main import main

main()
