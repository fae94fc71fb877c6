from inkveil_services.cli.main import main

main()
