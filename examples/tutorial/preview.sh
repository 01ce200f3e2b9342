# Tries whether the server starts, and forgets to stop it. `sleep` stands in for the server.
sleep 600 &
echo "the server starts"
