"""Settings, events and the verdict as pure data: nothing here touches the system."""
