module example.test/deploy

go 1.19
