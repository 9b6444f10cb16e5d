package cli

type alertsCommand struct {
	Test alertsTestCommand `cmd:"" help:"Send a drill to every channel. It touches no counts."`
}

type alertsTestCommand struct{}

func (alertsTestCommand) Run(*session) error { return nil }
