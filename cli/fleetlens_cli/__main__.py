from fleetlens_cli.main import main

main()
