from .servers import main

main()
