from hermetic_gate.cli.main import main

main()
