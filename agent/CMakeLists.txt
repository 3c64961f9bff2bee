farstack_add_folders()
